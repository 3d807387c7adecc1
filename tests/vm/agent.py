#!/usr/bin/python3 -IS
"""Runs in a guest, and answers each line of JSON from the host with one of its own."""

import json
import os
import pwd
import subprocess
from pathlib import Path


def run(command, user, env, input, timeout):
    account = pwd.getpwnam(user)
    done = subprocess.run(
        command,
        input=input,
        capture_output=True,
        text=True,
        errors="surrogateescape",
        timeout=timeout,
        env={"HOME": account.pw_dir, "USER": user, **env},
        cwd=account.pw_dir,
        user=user,
        group=account.pw_gid,
        extra_groups=os.getgrouplist(user, account.pw_gid),
    )
    return done.returncode, done.stdout, done.stderr


def write(path, content, mode):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_bytes(content.encode("latin-1"))
    Path(path).chmod(mode)


def fetch(path):
    """A file, or the files of a directory. A FIFO comes as an empty file."""
    files = [f for f in (Path(path), *Path(path).glob("*")) if f.is_file() or f.is_fifo()]
    contents = (b"" if file.is_fifo() else file.read_bytes() for file in files)
    return [(str(f), f.stat().st_mtime, c.decode("latin-1")) for f, c in zip(files, contents)]


if __name__ == "__main__":
    port = os.open(next(Path("/dev").glob("vport*")), os.O_RDWR)
    with open(port) as requests, open(port, "w", closefd=False) as answers:
        print(json.dumps({"result": "ready"}), file=answers, flush=True)
        for line in requests:
            verb, *arguments = json.loads(line)
            try:
                answer = {"result": {"run": run, "write": write, "fetch": fetch}[verb](*arguments)}
            except Exception as problem:
                answer = {"error": repr(problem)}
            print(json.dumps(answer), file=answers, flush=True)
