"""The monitor's four kinds of ad, as the output of a startd cron job."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Union

from .. import __version__, text
from ..condor import table
from ..condor.attributes import EXPIRY, HELD, IN_SLOT_AD, SAMPLE_TIME, Value, View

Attributes = dict[str, Union[Value, Sequence[Value]]]

_LONGEST_TEXT = 8000
BLANK: Attributes = dict.fromkeys([*(attribute.name for attribute in IN_SLOT_AD), table.SENTENCE])
ALWAYS_SET = (EXPIRY.name, HELD.name)  # Whatever an earlier monitor may have left must not act.


def of_run(view: View) -> Attributes:
    attributes: Attributes = {attribute.name: attribute.value(view) for attribute in IN_SLOT_AD}
    attributes[table.SENTENCE] = table.sentence(view)
    if view.verdict.holds:  # The policy reads this too, and must not depend on the table.
        attributes[SAMPLE_TIME.name] = SAMPLE_TIME.value(view)
    return attributes


def for_slot(slot: str, attributes: Attributes, update_collector: bool = False) -> str:
    """SlotName matches by prefix, hence the "@"."""
    return _render({"SlotName": f"{slot}@", **attributes}, f"slot_{slot}", update_collector)


def figures(host: str, views: Mapping[str, View], timestamp: float) -> str:
    """The table, for the slot that is its host. `views` is by slot."""
    attributes: Attributes = {"SlotName": f"{host}@", table.TIME_ROW: int(timestamp)}
    attributes.update({table.ROW + slot: table.row(view) for slot, view in views.items()})
    return _render(attributes, "table", update_collector=False)


def for_collector(slots: Sequence[str]) -> str:
    """The startd sends the collector just the slots that this ad goes into. It adds nothing."""
    constraint = f"member(splitSlotName(Name)[0], {_literal(slots)})"
    return f"SlotMergeConstraint = {constraint}\n- collector update:true\n"


def heartbeat(
    timestamp: float,
    sample_interval: float,
    outage: bool = False,
    update_collector: bool = False,
    site_rule: str | None = None,
    host: str | None = None,
) -> str:
    """With no SlotName, this goes into every slot."""
    attributes: Attributes = {
        "LowCPUMonitorTime": int(timestamp),
        "LowCPUSampleInterval": sample_interval,
        "LowCPUOutage": outage,
        "LowCPUVersion": __version__,
        "LowCPUSiteRule": site_rule,
        table.HOST: host,
    }
    return _render(attributes, "monitor", update_collector)


def _render(attributes: Attributes, tag: str, update_collector: bool) -> str:
    """An ad replaces the last one that had the same tag."""
    lines = [f"{name} = {_literal(value)}\n" for name, value in attributes.items()]
    return f"{''.join(lines)}- {tag} update:{_literal(update_collector)}\n"


def _literal(value: Value | Sequence[Value]) -> str:
    if value is None:
        return "undefined"
    if isinstance(value, (int, float)):
        return repr(value).lower()
    if isinstance(value, str):
        return f'"{text.inert(value, _LONGEST_TEXT)}"'
    return f"{{{','.join(map(_literal, value))}}}"
