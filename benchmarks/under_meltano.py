"""Runs a job under `meltano run`, with a plugin at the other end that does no work."""

import dataclasses
import shlex

from benchmarks.features import Job
from benchmarks.workspace import Measured, Workspace
from scripts.project import MELTANO, Project


def run(work: Workspace, job: Job) -> Measured:
    project = Project(work.path("project"), {})
    output, other = work.path("stdout"), work.path("other-end")
    ours = {"name": "ours", "inherit_from": job.plugin, "config": job.config}
    theirs = {"name": "other", "namespace": "other", "executable": str(other)}
    if job.stdin:
        script, blocks = f"cat {shlex.quote(str(job.stdin))}", ["other", "ours"]
        project.add("extractors", **theirs)
        project.add("loaders", **ours)
    else:
        script, blocks = f"cat > {shlex.quote(str(output))}", ["ours", "other"]
        state = {"state": str(job.args[1])} if "--state" in job.args else {}
        project.add("extractors", select=["*.*"], **state, **ours)
        project.add("loaders", **theirs)
    other.write_text(f"#!/bin/sh\nexec {script}\n")
    other.chmod(0o755)

    meltano = [str(MELTANO), "--cwd", str(project.folder)]
    if "--discover" in job.args:
        return work.run([*meltano, "invoke", "--dump=catalog", "ours"], env=project.env)
    measured = work.run([*meltano, "run", *blocks], env=project.env)
    return dataclasses.replace(measured, stdout=output)
