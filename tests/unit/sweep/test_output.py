from pathlib import Path

import pytest

from ansible_collections.shakedown.cluster.plugins.module_utils._engines.mori_output import (
    parse_mori_cpp,
    parse_mori_python,
)
from ansible_collections.shakedown.cluster.plugins.module_utils._engines.perftest_output import parse_perftest
from ansible_collections.shakedown.cluster.plugins.module_utils._engines.rows import OutputError
from ansible_collections.shakedown.cluster.plugins.module_utils._engines.ucx_output import parse_ucx
from tests.support.samples import MORI_PYTHON, published

MIB = 1 << 20
# Written to the printf formats of bench_engine.cpp, since no output of it is published.
MORI_CPP = """[2026-08-19 11:25:10.123] [io] [info] engine initiator-0 is up
MsgSize(B)  Batch  Iters  AvgBW(GB/s)  AvgLat(us)  TotalDur(us)
1048576     64     128    47.81        21.93       179668.2
2026-08-19 11:25:11 a line of a log
33554432    64     128    49.13        682.97      5594909.6
validation: OK (64 slot(s) x 33554432 B byte-identical)
"""
MORI_CPP_TWO_GPUS = """MsgSize(B)  Batch  Iters  AvgBW(GB/s)  AvgLat(us)  TotalDur(us)
[gpu 1] 1048576     1      512    38.91        26.95       13797.8
[gpu 0] 1048576     1      512    38.00        27.59       14128.2
--- AGGREGATE over 2 GPU pairs ---
[AGGREGATE] 1048576     1      512    76.91        27.27       (mean lat over 2 pairs)
[gpu 0] validation: OK (1 slot(s) x 1048576 B byte-identical)
"""


def sample(name):
    if made_up := {"mori-cpp": MORI_CPP, "mori-python": MORI_PYTHON}.get(name):
        return made_up
    own = Path(__file__).parent / "captured" / f"{name}.txt"
    return (own if own.exists() else published(name)).read_text()


SAMPLES = [
    (parse_perftest, "ib_write_bw-old-MBsec", 23, 8 * MIB, 1, 2707.23 * MIB / 1e9),
    (parse_perftest, "ib_write_bw-rocm-400g-1", 1, 4 * MIB, 1, 391.14 / 8),
    (parse_perftest, "ib_write_bw-rocm-400g-3", 1, 4 * MIB, 1, 320.03 / 8),
    (parse_perftest, "ib_write_bw-superbench-8M_size", 1, 8 * MIB, 1, 24056.72 * MIB / 1e9),
    (parse_perftest, "ib_write_bw-rxe", 1, 65536, 4, 42.91 * MIB / 1e9),
    (parse_ucx, "ucx-client", 1, MIB, 1, 100.64 * MIB / 1e9),
    (parse_ucx, "ucx-final-only", 1, MIB, 1, 87.04 * MIB / 1e9),
    (parse_ucx, "ucx-csv", 1, MIB, 1, 87.03 * MIB / 1e9),
    (parse_mori_python, "mori-doc-1", 18, MIB, 256, 47.75),
    (parse_mori_python, "mori-doc-2", 18, MIB, 128, 48.32),
    (parse_mori_python, "mori-doc-4", 17, 64 * MIB, 1, 49.34),
    (parse_mori_python, "mori-python", 2, MIB, 128, 40.5),
    (parse_mori_cpp, "mori-cpp", 2, 32 * MIB, 64, 49.13),
]


@pytest.mark.parametrize(("parse", "name", "count", "size_bytes", "batch", "gb_s"), SAMPLES)
def test_samples_give_gigabytes_a_second_and_the_time_of_one_transfer(parse, name, count, size_bytes, batch, gb_s):
    rows = parse(sample(name))
    assert (len(rows), rows[-1].size_bytes, rows[-1].batch) == (count, size_bytes, batch)
    assert rows[-1].bandwidth_gb_s == pytest.approx(gb_s)
    assert rows[-1].latency_us == pytest.approx(size_bytes / gb_s / 1e3, rel=0.001)


@pytest.mark.parametrize(("parse", "name"), [each[:2] for each in SAMPLES])
def test_the_way_a_file_was_saved_changes_nothing_and_no_other_parser_claims_it(parse, name):
    text = sample(name)
    assert parse("\ufeff" + text.replace("\n", " \r\n\r\n").expandtabs().replace(" ", "\xa0")) == parse(text)
    others = {parse_perftest, parse_ucx, parse_mori_cpp, parse_mori_python} - {parse}
    assert not any(other(text) for other in others)


@pytest.mark.parametrize(
    ("parse", "name", "good", "bad", "words"),
    [
        (parse_perftest, "ib_write_bw-rxe", " 65536 ", " 3472328296395452464 ", "size is garbage"),
        (parse_perftest, "ib_write_bw-rxe", "42.91", "0.00", "zero"),
        (parse_perftest, "ib_write_bw-rxe", "42.91", "-nan", "cannot be"),
        (parse_perftest, "ib_write_bw-rxe", "42.91", "4.29", "contradict"),
        (parse_perftest, "ib_write_bw-rxe", "42.91", "", "4 columns"),
        (parse_perftest, "ib_write_bw-rxe", "average[MB/sec]", "average[kB/h]", "known unit"),
        (parse_ucx, "ucx-client", "100.64", "inf", "cannot be"),
        (parse_ucx, "ucx-client", "100.64", "140.64", "size cannot be told"),
        (parse_mori_python, "mori-python", "40.50", "n/a", "not a number"),
        (parse_mori_python, "mori-python", "40.50", "4.50", "contradict"),
        (parse_mori_cpp, "mori-cpp", "49.13", "inf", "cannot be"),
        (parse_mori_cpp, "mori-cpp", "682.97      5594909.6", "", "4 columns"),
        (parse_mori_cpp, "mori-cpp", "validation: OK", "VALIDATION FAILED: slot 3", "not what was sent"),
    ],
)
def test_garbage_is_refused_with_its_line_number(parse, name, good, bad, words):
    text = sample(name)
    line = text[: text.index(good)].count("\n") + 1
    with pytest.raises(OutputError, match=f"^line {line}: .*{words}"):
        parse(text.replace(good, bad))


def test_newer_perftest_names_the_same_unit_properly():
    text = sample("ib_write_bw-rxe")
    assert parse_perftest(text.replace("MB/sec", "MiB/sec")) == parse_perftest(text)


def test_ucx_progress_is_no_result():
    with pytest.raises(OutputError, match="before its Final row"):
        parse_ucx(sample("ucx-client").partition("Final:")[0])


def test_ucx_takes_the_size_and_window_from_the_server_and_checks_them():
    both = sample("ucx-server").replace("size:  1 ", "size:  64") + sample("ucx-client")
    assert [(row.size_bytes, row.batch) for row in parse_ucx(both)] == [(MIB, 64)]
    with pytest.raises(OutputError, match="contradict"):
        parse_ucx(sample("ucx-client"), size_bytes=2 * MIB)


def test_mori_rows_of_several_gpus_stay_apart():
    figures = {row.device: row.bandwidth_gb_s for row in parse_mori_cpp(MORI_CPP_TWO_GPUS)}
    assert figures == {"gpu 1": 38.91, "gpu 0": 38.0, "AGGREGATE": 76.91}
    ranks = sample("mori-doc-2") + sample("mori-doc-1").replace("Initiator", "RDMA Benchmark: Initiator")
    assert {row.device for row in parse_mori_python(ranks)} == {"rank 0", "rank 7"}
