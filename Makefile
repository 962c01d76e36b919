PYTHON ?= python$(shell cat .python-version)
VENV ?= .venv
DIST ?= dist
BIN := $(VENV)/bin
# The tests start many processes, each of which would compile TensorFlow anew.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: install demo plugin test lint

install: $(VENV)/installed

$(VENV)/installed: requirements.txt pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --no-compile --requirement requirements.txt
	$(BIN)/python -m pip install --quiet --no-deps --editable .
	touch $@

demo: install
	$(BIN)/pv-tf demo --output=demo --overwrite

# QGIS imports a plugin under the name of its folder.
plugin:
	rm -rf $(DIST)/pv_tf_qgis $(DIST)/pv_tf_qgis.zip
	mkdir -p $(DIST)/pv_tf_qgis
	cp qgis_plugin/*.py qgis_plugin/metadata.txt LICENSE $(DIST)/pv_tf_qgis
	$(PYTHON) -m zipfile -c $(DIST)/pv_tf_qgis.zip $(DIST)/pv_tf_qgis
	rm -r $(DIST)/pv_tf_qgis

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

test: lint
	$(BIN)/pytest --numprocesses=2 --dist=worksteal
