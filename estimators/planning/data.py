"""The half of a translation that turns data objects into a job's bindings. This only reads."""

from __future__ import annotations

import os
import re
from pathlib import Path
from typing import Any

from estimators.config.data import DataEntry, DataReferenceConfiguration
from estimators.config.packages import parse_all
from estimators.config.run_configuration import RunConfiguration
from estimators.data.datasets import DatasetConsumptionConfig, FileDataset, StoredDataset, default_name, root_of
from estimators.data.datastore import Datastore
from estimators.data.factories import Dataset
from estimators.data.on_target import path_there
from estimators.data.outputs import OutputFileDatasetConfig
from estimators.data.references import PREFIX, DataPath, DataReference, variable_name
from estimators.errors import ConfigurationError
from estimators.job import Binding, Packages, Place
from estimators.planning.arguments import RESUME_VARIABLE
from estimators.planning.placement import target_of
from estimators.runs.record import FINAL
from estimators.runs.run import Run
from estimators.runs.workspace import Workspace
from estimators.runtime.file_lists import inner_name, names_in
from estimators.store.records import digest
from estimators.store.settings import Settings
from estimators.store.text_files import find_path

TAKEN = re.compile(r"PATH|HOME|USER|PWD|LANG|RANK|WORLD_SIZE|TF_CONFIG|(ESTIMATORS_|PYTHON|LD_|OMPI_|CONDA_|CUDA_).*")


class Bindings:
    """A job's data, by the variable that holds its path in the job. `add` returns that variable."""

    def __init__(self, configuration: RunConfiguration, settings: Settings, in_container: bool, warnings: list[str]):
        self._workspace = Workspace(path=settings.home)
        self._in_container, self._warnings = in_container, warnings
        self._variables = configuration.environment.environment_variables | configuration.environment_variables
        _, self._compute = target_of(configuration, settings)
        self.all: dict[str, Binding] = {}
        for item in configuration.inputs:
            self.add(item)
        for name, reference in configuration.data_references.items():
            self.add(self._reference(name, reference))
        for name, item in (configuration.data | configuration.output_data).items():
            self.add(item, name)
        store = configuration.source_directory_data_store
        self.source_store = Datastore(self._workspace, store).place("") if store else None

    def add(self, item: Any, name: str | None = None) -> str:
        return self._keep(self._binding(item, name))

    def resume_from(self, item: Any) -> None:
        if isinstance(item, Run):
            binding = self._of_run(item, None, None)
        else:
            binding = self._binding(Path(item) if isinstance(item, str) else item, None)
        place = root_of(binding.places[0])
        if binding.is_table or binding.is_output or binding.mode == "upload":
            raise ConfigurationError(f"resume_from cannot be {item!r}.", "Give a folder, a Run or a datastore's path.")
        if not place.is_remote and not names_in(place.url):
            raise ConfigurationError(f"resume_from: {place.url} holds no file.", "Give the checkpoint's folder.")
        # Read-only, so that a new run cannot spoil the checkpoint that it started from.
        self._keep(binding._replace(variable=RESUME_VARIABLE, name=None, mode="download", writable=False))

    def local_paths(self) -> list[str]:
        roots = (root_of(place) for binding in self.all.values() if not binding.is_output for place in binding.places)
        return [place.url for place in roots if not place.is_remote]

    def with_readers(self, packages: Packages) -> Packages:
        """A job with a table gets the libraries that read it."""
        formats = {each.dataset["format"]["type"] for each in self.all.values() if each.dataset and each.is_table}
        needed = ["pandas"] if formats else []
        if "parquet" in formats:
            needed.append("pyarrow")
        listed = {package.name for package in parse_all(packages.conda, packages.pip)}
        return packages._replace(pip=[*packages.pip, *(name for name in needed if name not in listed)])

    def _keep(self, binding: Binding) -> str:
        variable = binding.variable
        if self.all.get(variable) == binding:
            return variable
        if variable in self.all or (binding.name and any(binding.name == each.name for each in self.all.values())):
            hint = "Give each its own name: as_named_input(name), or data_reference_name."
            raise ConfigurationError(f"Two different inputs or outputs are called {binding.name or variable!r}.", hint)
        if TAKEN.fullmatch(variable) or variable in self._variables:
            message = f"{variable!r} cannot name an input or output: the job has a variable of that name."
            raise ConfigurationError(message, "Choose another name.")
        self._check_local(binding)
        self.all[variable] = binding
        return variable

    def _check_local(self, binding: Binding) -> None:
        if not binding.dataset and root_of(binding.places[0]) != binding.places[0]:
            message = f"The path {binding.places[0].url} has a wildcard."
            raise ConfigurationError(message, "Give a folder, or select files with Dataset.File.from_files.")
        for place in map(root_of, () if path_there(binding, self._compute) else binding.places):
            if place.is_remote or os.path.exists(place.url) or binding.is_output or binding.mode == "upload":
                continue
            if not binding.writable:
                raise ConfigurationError(
                    f"The input {place.url} does not exist.", "Check the path and its letter case."
                )
            if place.url != Datastore(Workspace(path=place.workspace), place.datastore).url:
                self._warnings.append(
                    f"{place.url} does not exist, so the job gets an empty folder there. "
                    "To write a new file, pass its folder."
                )
        is_remote = self._compute is not None and self._compute["kind"] != "local"
        if binding.path_on_compute and os.path.isabs(binding.path_on_compute) and (is_remote or not self._in_container):
            where = "on a remote target" if is_remote else "outside Docker"
            self._warnings.append(
                f"path_on_compute {binding.path_on_compute} has no effect {where}. Give a relative path."
            )

    def _binding(self, item: Any, name: str | None) -> Binding:
        if isinstance(item, os.PathLike):
            item = DataEntry(path=str(find_path(os.fspath(item), Path.cwd())))
        if isinstance(item, DataEntry):
            return self._of_entry(item, name or item.name)
        if isinstance(item, Datastore | DataPath):
            item = item.path() if isinstance(item, Datastore) else item.create_data_reference()
        if isinstance(item, StoredDataset):
            item = item.as_mount() if isinstance(item, FileDataset) else item.as_named_input(default_name(item))
        if isinstance(item, DataReference):
            name, place = name or item.data_reference_name, item.datastore.place(item.path_on_datastore)
            binding = Binding(PREFIX + name, [place], item.mode, name, _on_compute(item.path_on_compute))
            variable_name(binding.variable, "The data reference's variable")
            return binding._replace(writable=item.mode != "download", overwrite=item.overwrite)
        name = variable_name(name or item.name, "The name of an input or output")
        if isinstance(item, DatasetConsumptionConfig):
            places, record = item.dataset.places(), item.dataset._to_record()
            return Binding(name, places, item.mode, name, _on_compute(item.path_on_compute), record)
        return self._of_output(item, name)

    def _of_output(self, output: OutputFileDatasetConfig, name: str) -> Binding:
        folder = output.folder(self._workspace)
        if output.registration and folder.datastore.workspace.path != self._workspace.path:
            raise ConfigurationError(f"The output {name!r} is in another workspace.", "Submit the job there.")
        record = output.dataset(self._workspace)._to_record() | (output.registration or {})
        place = folder.datastore.place(folder.path_on_datastore)
        binding = Binding(name, [place], output.mode, name, _on_compute(output.source), record)
        return binding._replace(writable=True, is_output=True, overwrite=output.overwrite, globs=output.source_globs)

    def _of_entry(self, entry: DataEntry, name: str | None) -> Binding:
        entry.check()
        workspace, mode, where = self._workspace, entry.mode, entry.path_on_compute
        if entry.output:
            output = OutputFileDatasetConfig(entry.output, (Datastore(workspace, entry.datastore), entry.path), where)
            _require_mode(entry, "mount", "upload")
            output = output.as_upload(entry.overwrite) if mode == "upload" else output
            return self._binding(output.register_on_complete(entry.register) if entry.register else output, name)
        if entry.datastore:
            store = Datastore(workspace, entry.datastore)
            return self._binding(DataReference(store, name, entry.path, mode or "mount", where, entry.overwrite), None)
        if entry.run:
            _require_mode(entry, "mount", "download")
            binding = self._of_run(workspace.get_run(entry.run), entry.path, name)
            return binding._replace(path_on_compute=_on_compute(where))
        if entry.path and "://" not in entry.path:
            _require_mode(entry, "mount", "download")
            binding = _of_folder(entry.path, name or os.path.basename(entry.path))
            return binding._replace(path_on_compute=_on_compute(where))
        if entry.path:
            dataset = Dataset.File.from_files(entry.path, validate=False)
        elif entry.dataset:
            dataset = Dataset.get_by_name(workspace, entry.dataset, entry.version)
        else:
            dataset = Dataset.get_by_id(workspace, str(entry.dataset_id))
        name = name or (re.sub(r"\W|^(?=\d)", "_", dataset.name, flags=re.A) if dataset.name else default_name(dataset))
        mode = mode or ("mount" if isinstance(dataset, FileDataset) else "direct")
        return self._binding(DatasetConsumptionConfig(name, dataset, mode, where), None)

    def _of_run(self, run: Run, path: str | None, name: str | None) -> Binding:
        if (status := run.get_status()) not in FINAL:
            raise ConfigurationError(f"Run {run.id} is still {status}.", "Wait for it to end, or cancel it.")
        inner = inner_name(path or "outputs", "path")
        folder = run._kept_path(inner)
        if not names_in(str(folder), follow_links=False):
            hint = "Write checkpoints to outputs/. For another kept folder, give run.path / 'files' / NAME."
            raise ConfigurationError(f"Run {run.id} kept no file in {inner}/.", hint)
        return _of_folder(str(folder), name or run.id)

    def _reference(self, name: str, given: DataReferenceConfiguration) -> DataReference:
        store = Datastore(self._workspace, given.data_store_name)
        return DataReference(store, name, given.path_on_data_store, given.mode, given.path_on_compute, given.overwrite)


def _of_folder(path: str, name: str) -> Binding:
    suffix = name if name.isascii() and name.isidentifier() else digest(name)[:8]
    return Binding(PREFIX + suffix, [Place(os.path.abspath(path))], "download", name)


def _require_mode(entry: DataEntry, *modes: str) -> None:
    if entry.mode not in (None, *modes):
        raise ConfigurationError(f"mode {entry.mode} cannot go with {entry.subject}.", f"Give {' or '.join(modes)}.")


def _on_compute(path: str | None) -> str | None:
    if path is None:
        return None
    inner = inner_name(path, "path_on_compute")
    if inner in ("", "outputs", "logs"):
        raise ConfigurationError(f"path_on_compute cannot be {path!r}.", "Give a folder of its own, such as 'data'.")
    return f"/{inner}" if path.startswith("/") else inner
