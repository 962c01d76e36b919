"""Finding the pv-tf command, and running it apart from QGIS's own GDAL, PROJ and Python."""

import os
import re
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path

from processing.core.ProcessingConfig import ProcessingConfig
from qgis.core import QgsApplication, QgsProcessingException, QgsProcessingFeedback
from qgis.PyQt.QtCore import QProcess, QProcessEnvironment

SETTING = "PV_TF_COMMAND"  # the name of both the Processing option and the environment variable
USUAL_ENVIRONMENT = Path.home() / "pv-tf-env"
SCRIPTS = USUAL_ENVIRONMENT / ("Scripts" if os.name == "nt" else "bin")
HOW_TO_INSTALL = (
    "pv-tf needs a Python environment of its own. In a terminal, in the folder of pv-tf's source, run:\n"
    f'{"py -3.14" if os.name == "nt" else "python3.14"} -m venv "{USUAL_ENVIRONMENT}"\n'
    f'"{SCRIPTS / "pip"}" install ./analyst\n'
    "If it is installed elsewhere, name the command under Settings, Options, Processing, Providers, pv-tf."
)
# GDAL's settings for proxies and logins are the user's own, and stay.
OF_QGIS = re.compile(r"(?!GDAL_HTTP)(PYTHON|GDAL_|OGR_|PROJ_|GEOTIFF_|QGIS_|QT_)", re.IGNORECASE)
LIBRARY_PATHS = ("LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH", "DYLD_FALLBACK_LIBRARY_PATH")
PROGRESS = re.compile(r"(?:Fetching|Mapping): ([\d.]+) of ([\d.]+) ")
REFUSAL, SOME_INPUTS_FAILED = "error: ", 1


def find_command() -> str:
    if chosen := ProcessingConfig.getSetting(SETTING) or os.environ.get(SETTING):
        found, cause = shutil.which(Path(chosen).expanduser().as_posix()), f"{chosen} is not a program."
    else:
        # A desktop often starts QGIS without the terminal's PATH.
        folders = [SCRIPTS, *os.get_exec_path(), Path.home() / ".local/bin"]
        found, cause = shutil.which("pv-tf", path=os.pathsep.join(map(str, folders))), "pv-tf was not found."
    if not found:
        raise QgsProcessingException(f"{cause} {HOW_TO_INSTALL}")
    return found


def own_environment() -> QProcessEnvironment:
    variables = {name: value for name, value in os.environ.items() if not OF_QGIS.match(name)}
    for name in variables.keys() & LIBRARY_PATHS:
        folders = variables[name].split(os.pathsep)
        variables[name] = os.pathsep.join(each for each in folders if not each.startswith(QgsApplication.prefixPath()))
    environment = QProcessEnvironment()
    for name, value in (variables | {"PYTHONIOENCODING": "utf-8", "PYTHONUNBUFFERED": "1"}).items():
        environment.insert(name, value)
    return environment


def start(process: QProcess, arguments: Sequence[str]) -> None:
    command = find_command()
    process.setProcessEnvironment(own_environment())
    process.start(command, list(arguments))
    if not process.waitForStarted():
        raise QgsProcessingException(f"{command} did not start ({process.errorString()}). {HOW_TO_INSTALL}")


def text_of(output: bytes) -> str:
    return bytes(output).decode(errors="replace").strip()


def lines_of(process: QProcess, feedback: QgsProcessingFeedback) -> Iterator[str]:
    """Until it ends or is cancelled. A kill does no harm, since pv-tf writes each file whole."""
    while process.state() != QProcess.ProcessState.NotRunning:
        if feedback.isCanceled():
            process.kill()
        process.waitForFinished(200)
        while process.canReadLine():
            yield text_of(process.readLine())
    yield from text_of(process.readAll()).splitlines()


def run(arguments: Sequence[str], feedback: QgsProcessingFeedback) -> None:
    """The arguments are not logged, since an address among them may hold a key."""
    process, last_line = QProcess(), ""
    process.setProcessChannelMode(QProcess.ProcessChannelMode.MergedChannels)
    start(process, arguments)
    has_crashed = False
    for last_line in lines_of(process, feedback):
        has_crashed |= last_line.startswith("Traceback")
        if (progress := PROGRESS.match(last_line.replace(",", ""))) and float(progress[2]):
            feedback.setProgress(100 * float(progress[1]) / float(progress[2]))
            feedback.setProgressText(last_line)
        elif not last_line.startswith(REFUSAL):
            feedback.pushInfo(last_line)
    if feedback.isCanceled():
        raise QgsProcessingException("Stopped. The same settings carry on from here.")
    status = process.exitCode() if process.exitStatus() == QProcess.ExitStatus.NormalExit else None
    if status == SOME_INPUTS_FAILED and not has_crashed:  # Python itself ends with that status too
        feedback.reportError("Some imagery could not be mapped, so the totals lack its ground. The report names it.")
    elif status != 0:
        raise QgsProcessingException(last_line.removeprefix(REFUSAL) if status else "pv-tf was ended from outside.")
