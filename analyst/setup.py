"""`pip install ./analyst` installs pv-tf without what only training needs, since no extra can take a dependency away.

All of it is read from the main pyproject.toml, so that the two installs cannot drift apart.
"""

import re
import tomllib
from pathlib import Path

from setuptools import find_namespace_packages, setup

main = tomllib.loads(Path("../pyproject.toml").read_text(encoding="utf-8"))
project, layout = main["project"], main["tool"]["setuptools"]
left_out = main["tool"]["pv-tf"]["only-for-training"]
packages = find_namespace_packages("..", include=layout["packages"]["find"]["include"], exclude=["*__pycache__"])

setup(
    name=project["name"],
    version=project["version"],
    description=project["description"],
    license_expression=project["license"],
    python_requires=project["requires-python"],
    install_requires=[line for line in project["dependencies"] if re.split(r"[^\w-]", line)[0] not in left_out],
    entry_points={"console_scripts": [f"{name} = {target}" for name, target in project["scripts"].items()]},
    packages=packages,
    package_dir={name: f"../{name}" for name in packages if "." not in name},
    package_data=layout["package-data"],
)
