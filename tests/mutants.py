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
SOURCES = ["core/*.py", "verdict.py", "monitor/outage.py", "monitor/sampler.py", "monitor/saved.py"]
TESTS = ["guards", "run_faults", "saved", "measuring", "window", "lives", "loop_properties"]
PYTEST = [sys.executable, "-B", "-m", "pytest", "-xq", "-p", "no:cacheprovider", "-p", "no:xdist"]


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
        if node.keywords:
            yield node.args[0], "the effect of guard ", lambda n: n.keywords.clear()


def mutants(path):
    tree = ast.parse(path.read_text())
    for position, node in enumerate(ast.walk(tree)):
        for part, kind, remove in removals(node):
            mutant = copy.deepcopy(tree)
            remove(list(ast.walk(mutant))[position])
            place = path.relative_to(CHECKOUT)
            yield f"{place}:{part.lineno}: {kind}{ast.unparse(part)}", place, ast.unparse(mutant)


def passes(place=None, source=""):
    with tempfile.TemporaryDirectory() as work:
        for part in ("htcondor_lowcpu", "tests"):
            shutil.copytree(CHECKOUT / part, f"{work}/{part}")
        if place:
            Path(work, place).write_text(source)
        files = [f"tests/unit/test_{name}.py" for name in TESTS]
        command = [*PYTEST, f"--basetemp={work}/tmp", *files]
        return subprocess.run(command, cwd=work, capture_output=True).returncode == 0


def main():
    if not passes():
        sys.exit("The tests fail without any mutation.")
    paths = sorted(p for glob in SOURCES for p in (CHECKOUT / "htcondor_lowcpu").glob(glob))
    wanted = sys.argv[1:] or [""]
    every = [m for path in paths for m in mutants(path) if any(w in m[0] for w in wanted)]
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
