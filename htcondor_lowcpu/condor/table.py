"""One ad that gives every slot its own latest figures.

For each ad that the monitor prints, the startd matches all the ads that it has stored against all
of its slots. An ad for each slot in each round would therefore cost the cube of the slots. So one
slot, the host, is given a row for each job, and every slot reads its own row with SlotEval.

SlotEval is a function of the startd's that HTCondor's manual does not mention. No hold depends on
the table. Two habits of the startd make it work:

- An attribute in STARTD_ATTRS that is one call of SlotEval leaves the startd as a plain value.
- Attributes whose names begin with LastUpdate do not leave the startd at all.
"""

from __future__ import annotations

from .. import text
from . import reason
from .attributes import IN_TABLE, REASON, Value, View

ROW = "LastUpdateOf_"  # And the slot's name.
HOST = "LastUpdateLowCPUHost"  # On every slot: the name of the slot that has the table.
SENTENCE = "LastUpdateLowCPUSentence"  # In a slot's own ad: its reason, cut at the rate.
# For `check`. Each slot reads this from the host's first row, which is the table's time.
PROOF, TIME_ROW = "LowCPUTableTime", "LastUpdateOfLowCPUTable"
_OWN, _OWN_ROW = "splitSlotName(Name)[0]", "LastUpdateLowCPURow"


def row(view: View) -> list[Value]:
    """The latest start of a job that the row can be about, the figures, and the rate in words."""
    slot, rate = view.ledger.slot, view.cpu.recent_percent
    started = slot.job_start if slot else int(view.sampled) - 1
    return [started, *[attribute.value(view) for attribute in IN_TABLE], text.percent(rate or 0)]


def sentence(view: View) -> list[str]:
    return reason.around_the_rate(view.ledger)


def config() -> str:
    """The lines of HTCondor's configuration by which a slot reads its row.

    The startd parses them twice for every ad that it sends, so the long part is there only once.
    """
    values = {each.name: _cell(number, each.only_if) for number, each in enumerate(IN_TABLE, 1)}
    rate = f'{_cell(len(IN_TABLE) + 1)} ?: "an unknown share"'
    values[REASON.name] = f"isList({SENTENCE}) ? join({rate}, {SENTENCE}) : undefined"
    values[PROOF] = f"isString({HOST}) ? SlotEval({HOST}, {TIME_ROW}) : undefined"
    return "".join(
        [
            "# The figures that change with every sample. Each slot reads them from one table.\n\n",
            f"{_OWN_ROW} = {_own_row()}\n",
            *(f"{name} = SlotEval({_OWN}, {value})\n" for name, value in values.items()),
            f"STARTD_ATTRS = $(STARTD_ATTRS) {_OWN_ROW} {' '.join(values)}\n",
        ]
    )


def _own_row() -> str:
    """A row outlives its job, so a slot takes no figure from the row of an earlier job."""
    its_row = f"'{ROW}\", {_OWN}, \"'"
    lookup = f'", JobStart, " <= {its_row}[0] ? {its_row} : undefined'
    call = f'eval(strcat("SlotEval(\\"", {HOST}, "\\", {lookup})"))'
    return f'isString({HOST}) && JobStart > 0 && Activity != "Idle" ? {call} : undefined'


def _cell(number: int, only_if: str = "") -> str:
    cell = f"{_OWN_ROW}[{number}]"
    return f"{only_if} ? {cell} : undefined" if only_if else cell
