"""The variables that scripts written for SDK v1 read. Every job has them."""

from __future__ import annotations

import os
from pathlib import Path

from estimators.job import Job
from estimators.launch import tensorflow
from estimators.runtime.records import RunFolder
from estimators.runtime.sdk_names import LOCAL
from estimators.store.records import read_record


def templates(job: Job, folder: RunFolder) -> dict[str, str]:
    a_rank_of = {node: rank for rank, node in enumerate(job.placement)}
    hosts = [f"${{HOST_{rank}}}" for _, rank in sorted(a_rank_of.items())]
    variables = {
        "AZ_BATCH_MASTER_NODE": "${HOST_0}:$MASTER_PORT",
        "AZ_BATCH_HOST_LIST": ",".join(hosts),
        "AZ_BATCH_NODE_LIST": ";".join(hosts),
        "AZ_BATCHAI_MPI_MASTER_NODE": "${HOST_0}",
        "AZ_BATCHAI_JOB_MASTER_NODE_IP": "${HOST_0}",
        "AZ_BATCHAI_TASK_INDEX": "$ESTIMATORS_ROLE_INDEX",
        "AZ_BATCHAI_PYTORCH_INIT_METHOD": "tcp://${HOST_0}:$MASTER_PORT",
        "AZ_BATCHAI_PYTORCH_BACKEND": "gloo" if job.gpus == 0 else "nccl",
    }
    if job.launcher == "tensorflow":
        for role, addresses in tensorflow.cluster(job).items():
            variables[f"AZ_BATCHAI_{role.upper()}_HOSTS"] = ",".join(addresses)
    return variables | _identity(folder)


def _identity(folder: RunFolder) -> dict[str, str]:
    """A plan has no record yet."""
    record = read_record(folder.file("run.json")) if os.path.isfile(folder.file("run.json")) else {}
    experiment = record.get("experiment") or folder.id.rsplit("_", 2)[0]
    return {
        "AZUREML_RUN_ID": folder.id,
        "AZUREML_EXPERIMENT_ID": experiment,
        "AZUREML_ARM_PROJECT_NAME": experiment,
        "AZUREML_ARM_WORKSPACE_NAME": Path(folder.path).parent.parent.name,
        "AZUREML_ARM_SUBSCRIPTION": LOCAL,
        "AZUREML_ARM_RESOURCEGROUP": LOCAL,
    }
