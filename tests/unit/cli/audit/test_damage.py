"""Damaged input gives the results of its whole records or a refusal, and never a traceback."""

import gzip
import random
import tracemalloc
import zlib

import pytest

from htcondor_lowcpu.condor import ads

from . import records
from .records import history, job_ad
from .samples import ADS, ANSWERS, EPOCHS, FORMS

MANY = [job_ad(number, cpu=2000.0 + number) for number in range(60)]
RECORD_ENDS = {"history": "CompletionDate = 0\n", "long": "\n\n", "af": "\n", "csv": "\n"}


@pytest.mark.parametrize("form", RECORD_ENDS)
def test_a_gzip_file_cut_anywhere_gives_exactly_its_whole_records(audit, form):
    packed, rng = gzip.compress(FORMS[form](*MANY).encode()), random.Random(1)
    for size in (2, 11, *rng.sample(range(12, len(packed)), 25)):
        text = zlib.decompressobj(31).decompress(packed[:size]).decode()
        whole = max(0, text.count(RECORD_ENDS[form]) - (RECORD_ENDS[form] == "\n"))
        result = audit(packed[:size])
        assert result.answers == [(f"{n}.0", 2000 + n, []) for n in range(whole)]
        assert result.status == 2 and "the rest cannot be read" in result.err


@pytest.mark.parametrize("form", FORMS)
def test_random_damage_never_crashes(audit, form):
    rng = random.Random(2)
    junk = [
        "",
        '"',
        "\n",
        "\0",
        "\n\n",
        "-",
        "9" * 400,
        "1e999",
        "NaN",
        " = ",
        ",",
        "[",
        "<c>",
        "\\",
    ]
    for _ in range(30):
        text = FORMS[form](*ADS, *EPOCHS[1:])
        for _ in range(rng.randint(1, 6)):
            at = rng.randrange(len(text))
            text = text[:at] + rng.choice(junk) + text[at + rng.choice([0, 1, 40]) :]
        result = audit(text)
        assert result.jobs or result.err
        assert "NaN," not in result.out and "Infinity" not in result.out


@pytest.mark.parametrize(
    "expression, cause",
    [
        ("1+" * 200_000 + "1", "limit of 10,000 terms"),
        ("(" * 101 + "1" + ")" * 101, "100 levels"),
        ("[x = x" + "+1" * 4000 + "].x", "RemoteUserCpu is"),
    ],
    ids=["long", "deep", "circular"],
)
def test_an_expression_that_would_crash_the_bindings_costs_one_record(audit, expression, cause):
    ad = job_ad(RemoteUserCpu="CPU")
    result = audit(
        history(ad, ADS[1]).replace('"CPU"', expression),
        records.json_lines(ad, ADS[1]).replace("CPU", f"/Expr({expression})/"),
    )
    assert (result.status, result.answers) == (0, ANSWERS[1:2] * 2)
    assert result.err.count(cause) == 2


def test_every_way_into_the_bindings_has_the_limit():
    most, over = ("size({" + "1," * count + "1})" for count in (9990, 10_000))
    assert ads.evaluate(most, ads.bindings().ClassAd()) == 9991
    with pytest.raises(ValueError, match="over the limit"):
        ads.parse_expression(over)
    ad = ads.parse_long_form(f'A = {most}\nB = {over}\nC = "\\\\"{over}"\n'.encode())
    assert (ads.value(ad, "A"), ads.value(ad, "B")) == (9991, ads.ERROR)
    assert ads.string(ad, "C").endswith(over)


@pytest.mark.parametrize("form", ["long", "history", "json", "csv", "log"])
def test_millions_of_blank_lines_hide_nothing_and_take_little_memory(audit, form):
    text = FORMS[form](*ADS)
    tracemalloc.start()
    try:
        result = audit("\n" * 2_300_000 + text + "\n" * 2_300_000)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert (result.answers, result.err) == (ANSWERS, "")
    assert result.jobs[0]["source"] in {f"input0:{2_300_000 + line}" for line in (1, 2)}
    assert peak < 40e6


def test_millions_of_blank_lines_may_part_two_events(audit):
    result = audit(FORMS["log"](*ADS).replace("...\n", "...\n" + "\n" * 2_100_000, 1))
    assert (result.answers, result.err) == (ANSWERS, "")
