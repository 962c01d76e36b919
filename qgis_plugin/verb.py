"""A Processing algorithm that runs one verb of pv-tf."""

import json
import shlex
import weakref
from collections.abc import Sequence
from pathlib import Path

from qgis.core import (
    QgsProcessingAlgorithm,
    QgsProcessingContext,
    QgsProcessingException,
    QgsProcessingFeedback,
    QgsProcessingOutputFolder,
    QgsProcessingOutputHtml,
    QgsProcessingOutputNumber,
)

from . import command, options
from .options import Parameter, Values
from .results import ReleasedLayers, add_layers, require_saved


class Verb(QgsProcessingAlgorithm):
    """A subclass is named after its verb, and its docstring is its help."""

    title = ""
    maps: Sequence[str] = ("MAP",)  # the parameters that name the map folders which it reads
    writes_into = "OUTPUT"
    replaces: Sequence[str] = ()  # patterns of files
    layers: Sequence[tuple[str, str, str]] = ()  # to load: the file, the layer and its title
    has_report = True
    totals: Sequence[tuple[str, str]] = ()  # keys of summary.json, and what they mean

    def input_parameters(self) -> list[Parameter]:
        raise NotImplementedError

    def option_parameters(self) -> list[Parameter]:
        """Each is named after its option."""
        raise NotImplementedError

    def inputs(self, values: Values) -> list[str]:
        return [values.text(name) for name in self.maps]

    def name(self) -> str:
        return type(self).__name__.lower()

    def displayName(self) -> str:
        return self.title

    def shortHelpString(self) -> str:
        return f"{' '.join(self.__doc__.split())}\n{command.HOW_TO_INSTALL}"

    def createInstance(self) -> "Verb":
        return type(self)()

    def initAlgorithm(self, configuration: object = None) -> None:
        more = options.advanced(options.words("EXTRA", f"More options, as `pv-tf {self.name()} --help` lists them"))
        for parameter in (*self.input_parameters(), *self.option_parameters(), *more):
            self.addParameter(parameter)
        self.addOutput(QgsProcessingOutputFolder("FOLDER", "Folder"))
        if self.has_report:
            self.addOutput(QgsProcessingOutputHtml("REPORT", "Report"))
        for key, meaning in self.totals:
            self.addOutput(QgsProcessingOutputNumber(key.upper(), meaning))

    def prepareAlgorithm(self, given: dict, context: QgsProcessingContext, feedback: QgsProcessingFeedback) -> bool:
        """On the main thread, where layers may be touched."""
        values, project = Values(self, given, context, feedback), context.project()
        self.folder = Path(values.text(self.writes_into)).expanduser().absolute()
        flags = {parameter.name().lower(): values.text(parameter.name()) for parameter in self.option_parameters()}
        self.arguments = [self.name(), *self.inputs(values)]
        self.arguments += [f"--{flag}={text}" for flag, text in flags.items() if text]
        self.arguments += split_options(values.text("EXTRA"))
        self.released = None
        if project:
            for name in {*self.maps, self.writes_into}:
                require_saved(project, Path(values.text(name)).expanduser())
            self.released = ReleasedLayers(project, self.folder, self.replaces)
            weakref.finalize(self, self.released.finished.emit).atexit = False  # if cancelled before it runs
        return True

    def processAlgorithm(self, given: dict, context: QgsProcessingContext, feedback: QgsProcessingFeedback) -> dict:
        try:
            command.run(self.arguments, feedback)
        finally:
            if self.released:
                self.released.finished.emit()
        results: dict = {"FOLDER": str(self.folder)}
        if self.has_report:
            summary = json.loads((self.folder / "summary.json").read_text(encoding="utf-8"))
            results["REPORT"] = str(self.folder / "report.html")
            results |= {key.upper(): summary[key] for key, _ in self.totals}
        return results

    def postProcessAlgorithm(self, context: QgsProcessingContext, feedback: QgsProcessingFeedback) -> dict:
        if self.released:
            self.released.restore()  # the signal may still be on its way
            add_layers(context.project(), self.folder, self.layers)
        return {}


def split_options(text: str) -> list[str]:
    """As a shell does, but backslashes stay, for the paths of Windows."""
    words = shlex.shlex(text, posix=True)
    words.whitespace_split, words.commenters, words.escape = True, "", ""
    try:
        return list(words)
    except ValueError as error:
        raise QgsProcessingException(f"More options: {error}.") from None
