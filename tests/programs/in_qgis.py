"""Run by QGIS's own Python, as `in_qgis.py FUNCTION ARGUMENT...`. It prints what the function returns, as JSON."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

from qgis.core import (
    QgsApplication,
    QgsGeometry,
    QgsMapRendererSequentialJob,
    QgsMapSettings,
    QgsProcessingAlgRunnerTask,
    QgsProcessingContext,
    QgsProcessingFeedback,
    QgsProject,
    QgsRasterLayer,
    QgsRenderContext,
    QgsVectorLayer,
    QgsVectorLayerUtils,
)
from qgis.PyQt.QtCore import QObject, QSize, QUrl, pyqtSlot
from qgis.PyQt.QtGui import QColor, QDesktopServices


def render(layers, extent, path):
    settings = QgsMapSettings()
    settings.setLayers(layers)
    settings.setDestinationCrs(layers[-1].crs())
    settings.setOutputSize(QSize(256, 224))
    settings.setOutputDpi(96)
    settings.setExtent(extent)
    settings.setBackgroundColor(QColor("white"))
    job = QgsMapRendererSequentialJob(settings)
    job.start()
    job.waitForFinished()
    job.renderedImage().save(str(path))


def open_project(folder):
    project = QgsProject.instance()
    assert project.read(f"{folder}/map.qgs"), project.error()
    return project, {layer.name(): layer for layer in project.layerTreeRoot().layerOrder()}


def legend(layer):
    return [item.label() for item in layer.renderer().legendSymbolItems()]


def decide(layer, outline, verdict):
    layer.startEditing()
    feature = QgsVectorLayerUtils.createFeature(layer, QgsGeometry.fromWkt(outline))
    feature["verdict"] = verdict
    layer.addFeature(feature)


def look(folder, pictures):
    project, layers = open_project(folder)
    imagery, mask = layers["Imagery"], QgsRasterLayer(f"{folder}/masks/a.tif")
    render(list(layers.values()), imagery.extent(), f"{pictures}/project.png")
    render([mask, imagery], imagery.extent(), f"{pictures}/mask.png")
    vectors = {name: layer for name, layer in layers.items() if layer is not imagery}
    return {
        "crs": project.crs().authid(),
        "valid": {name: layer.isValid() for name, layer in layers.items()},
        "editable": [name for name, layer in vectors.items() if not layer.readOnly()],
        "legends": {name: legend(layer) for name, layer in vectors.items()},
        "legends_of_files": {name: legend(QgsVectorLayer(layer.source())) for name, layer in vectors.items()},
    }


def edit(folder, outline):
    project, layers = open_project(folder)
    decisions, audit = layers["Decisions"], layers["Audit squares"]
    verdict, done = decisions.fields().indexOf("verdict"), audit.fields().indexOf("done")
    blank_passes, _ = QgsVectorLayerUtils.validateAttribute(
        decisions, QgsVectorLayerUtils.createFeature(decisions), verdict
    )
    choices = decisions.editorWidgetSetup(verdict).config()["map"]
    decide(decisions, outline, choices[1]["Not PV"])
    audit.startEditing()
    for square in audit.allFeatureIds():
        audit.changeAttributeValue(square, done, True)
    assert decisions.commitChanges() and audit.commitChanges() and project.write()
    return {
        "blank_passes": blank_passes,
        "widgets": [decisions.editorWidgetSetup(verdict).type(), audit.editorWidgetSetup(done).type()],
        "open_fields": [
            name for at, name in enumerate(audit.fields().names()) if not audit.editFormConfig().readOnly(at)
        ],
    }


def edit_beside(folder, outline, *other_program):
    """The other program runs while the layer has a saved edit in its -wal file, and one that is not saved yet."""
    decisions = open_project(folder)[1]["Decisions"]
    decide(decisions, outline, "not_pv")
    assert decisions.commitChanges(stopEditing=False)
    decide(decisions, outline, " PV")
    has_wal = Path(f"{folder}/review.gpkg-wal").exists()
    subprocess.run(other_program, check=True)
    assert decisions.commitChanges()

    renderer, context, labels = decisions.renderer().clone(), QgsRenderContext(), []
    renderer.startRender(context, decisions.fields())
    for feature in decisions.getFeatures():
        context.expressionContext().setFeature(feature)
        keys = renderer.legendKeysForFeature(feature, context)
        labels += [item.label() for item in renderer.legendSymbolItems() if item.ruleKey() in keys]
    renderer.stopRender(context)
    return {"has_wal": has_wal, "labels": labels}


def load_plugin():
    sys.path.append(f"{QgsApplication.pkgDataPath()}/python/plugins")
    sys.path.append(f"{os.environ['QGIS_CUSTOM_CONFIG_PATH']}/profiles/default/python/plugins")
    import pv_tf_qgis

    plugin = pv_tf_qgis.classFactory(None)
    plugin.initProcessing()
    return plugin


def wait_for(condition):
    deadline = time.monotonic() + 300
    while not condition():
        assert time.monotonic() < deadline
        QgsApplication.processEvents()
        time.sleep(0.01)


def in_background(verb, parameters, meanwhile=None):
    """As the toolbox's dialog runs it. Returns whether it succeeded, and its feedback."""
    context, feedback, outcome = QgsProcessingContext(), QgsProcessingFeedback(), []
    context.setProject(QgsProject.instance())
    algorithm = QgsApplication.processingRegistry().algorithmById(f"pvtf:{verb}")
    task = QgsProcessingAlgRunnerTask(algorithm, parameters, context, feedback)
    if task.isCanceled():  # it was refused while being prepared
        return False, feedback
    task.executed.connect(lambda succeeded, _: outcome.append(succeeded))
    QgsApplication.taskManager().addTask(task)
    if meanwhile:
        meanwhile(task, feedback)
    wait_for(lambda: outcome)
    return outcome[0], feedback


def state_of(project):
    layers = project.layerTreeRoot().layerOrder()
    return {layer.name(): [layer.featureCount(), legend(layer)[0]] for layer in layers if layer.isValid()}


def work_in_a_project(sheet, model, folder, outline):
    plugin, project, seen = load_plugin(), QgsProject.instance(), {}
    in_background("predict", {"INPUT": [sheet], "MODEL": model, "OUTPUT": folder})
    seen["mapped"] = state_of(project)
    (arrays,), (decisions,) = map(project.mapLayersByName, ("Arrays", "Decisions"))
    arrays.renderer().rootRule().children()[0].setLabel("My own")
    decide(decisions, outline, "not_pv")
    seen["unsaved"] = in_background("rebuild", {"MAP": folder})[1].textLog()
    decisions.commitChanges()

    def save(*_):
        seen["held_meanwhile"] = arrays.isValid()
        project.write(f"{folder}/mine.qgs")

    in_background("rebuild", {"MAP": folder}, save)
    seen["rebuilt"] = state_of(project)
    seen["refused"] = in_background("rebuild", {"MAP": folder, "THRESHOLD": 7})[1].textLog()
    seen["after_refusal"] = state_of(project)
    project.read(f"{folder}/mine.qgs")
    seen["saved_meanwhile"] = state_of(project)
    plugin.unload()
    return seen


def cancel(folder):
    def at_first_progress(task, feedback):
        wait_for(feedback.progress)
        task.cancel()

    plugin = load_plugin()
    succeeded, feedback = in_background("rebuild", {"MAP": folder}, at_first_progress)
    plugin.unload()
    return {"succeeded": succeeded, "progress": feedback.progress()}


class Browser(QObject):
    def __init__(self):
        super().__init__()
        self.addresses = []

    @pyqtSlot(QUrl)
    def show(self, address):
        self.addresses.append(address.toString())


def review(folder):
    plugin, browser, complaints = load_plugin(), Browser(), []
    plugin.complain = complaints.append
    QDesktopServices.setUrlHandler("http", browser.show)
    plugin.review(Path(folder))
    wait_for(lambda: browser.addresses or complaints)
    assert not complaints, complaints
    plugin.review(Path(folder))
    page = build_opener(ProxyHandler({})).open(browser.addresses[0]).read().decode()
    plugin.review(Path(folder) / "masks")
    wait_for(lambda: complaints)
    plugin.unload()
    running = [each.is_running for each in plugin.pages.values()]
    return {"addresses": browser.addresses, "page": page, "complaints": complaints, "running": running}


if __name__ == "__main__":
    application = QgsApplication([], True)
    application.initQgis()
    print(json.dumps(globals()[sys.argv[1]](*sys.argv[2:])), flush=True)
    QgsProject.instance().clear()
    os._exit(0)  # QGIS and Python disagree on the order in which to free things
