"""`make mutants`: take each guard and each condition out of the core, and see a unit test fail."""

import ast
import copy
import os
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[1]
# The tests that know each source best come first, as a run ends at its first failure.
CORE = "core monitor/test_saved_windows.py monitor/test_run_faults.py measure"
CORE += " monitor/test_generated_lives.py"
IO = "measure/test_counter.py measure/test_files.py measure/test_traffic.py"
SOURCES = {
    "core/io.py": f"core/test_io.py {IO}",
    "measure/io.py": IO,
    "measure/files.py": "measure/test_files.py",
    "core/kinds/gpu.py": "core/test_gpu_reports.py core/test_gpus.py core/test_notice.py",
    "core/notice.py": "core/test_notice.py",
    "core/kinds/output.py": "core/test_silence.py",
    "core/guards.py": CORE,
    "core/ledger.py": CORE,
    "core/service.py": "measure/test_services.py",
    "measure/services.py": "measure/test_services.py",
    "core/answer.py": CORE,
    "core/spell.py": CORE,
    "core/kinds/cpu.py": CORE,
    "core/outage.py": "core/test_outage.py",
    "core/rule.py": "condor core",
    "condor/rules.py": "condor core/test_silence.py",
    "condor/gpus.py": "condor/test_gpus.py",
    "condor/output.py": "core/test_silence.py",
    "measure/sampler.py": CORE,
    "monitor/output_files.py": "monitor/test_output_files.py",
    "monitor/shadows.py": "monitor/test_shadows.py",
    "monitor/saved.py": "monitor/test_saved_windows.py measure/test_files.py",
    "publish/publisher.py": "publish core/test_notice.py condor/test_site_rules.py cli/check",
}
PYTEST = [
    sys.executable,
    "-B",
    "-m",
    "pytest",
    "-xq",
    "--assert=plain",
    "-p",
    "no:cacheprovider",
    "-p",
    "no:xdist",
]


def removals(node):
    """What can be taken out of this node: its description, and how to do it to a copy."""
    if isinstance(node, ast.BoolOp):
        for at, operand in enumerate(node.values):
            neutral = ast.Constant(isinstance(node.op, ast.And))
            yield operand, "", lambda n, at=at, neutral=neutral: n.values.__setitem__(at, neutral)
    elif isinstance(node, (ast.If, ast.IfExp)):
        yield node.test, "if ", lambda n: setattr(n, "test", ast.Constant(False))
    elif isinstance(node, ast.Call) and getattr(node.func, "id", "") == "Guard":
        never = ast.parse("lambda f: False", mode="eval").body
        yield node.args[0], "guard ", lambda n: n.args.__setitem__(0, never)
        for at, effect in enumerate(node.keywords):
            yield node.args[0], f"{effect.arg} of guard ", lambda n, at=at: n.keywords.pop(at)


def mutants(path):
    tree = ast.parse(path.read_text())
    for position, node in enumerate(ast.walk(tree)):
        for part, kind, remove in removals(node):
            mutant = copy.deepcopy(tree)
            remove(list(ast.walk(mutant))[position])
            place = path.relative_to(CHECKOUT)
            yield f"{place}:{part.lineno}: {kind}{ast.unparse(part)}", place, ast.unparse(mutant)


def passes(tests, place=None, source=""):
    with tempfile.TemporaryDirectory(dir="/dev/shm") as work:
        for part in ("htcondor_lowcpu", "tests"):
            shutil.copytree(CHECKOUT / part, f"{work}/{part}")
        if place:
            Path(work, place).write_text(source)
        files = [f"tests/unit/{name}" for name in tests.split()]
        command = [*PYTEST, f"--basetemp={work}/tmp", *files]
        return subprocess.run(command, cwd=work, capture_output=True).returncode == 0


def main():
    if not all(map(passes, set(SOURCES.values()))):
        sys.exit("The tests fail without any mutation.")
    wanted = sys.argv[1:] or [""]
    every = [
        (name, tests, *change)
        for source, tests in SOURCES.items()
        for name, *change in mutants(CHECKOUT / "htcondor_lowcpu" / source)
        if any(word in name for word in wanted)
    ]
    survivors = 0
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        for mutant, survived in zip(every, pool.map(lambda m: passes(*m[1:]), every)):
            if survived:
                survivors += 1
                print(f"Not missed: {mutant[0]}", flush=True)
    print(f"The tests noticed {len(every) - survivors} of {len(every)} removals.")
    sys.exit(bool(survivors))


if __name__ == "__main__":
    main()
