"""A stand-in for a Databricks workspace, for the real MLflow client. Run it with a port, in an empty folder.

Runs go to MLflow's own server. Models go to a registry in memory, which keeps to what Databricks documents of Unity
Catalog, at the strictest of its published limits. A model's files can be had only through signed links.
"""

import os
import re
import sys
import time
from collections import defaultdict
from pathlib import Path

from flask import Flask, Response, abort, jsonify, request
from werkzeug.serving import make_server

TOKEN, SCHEMA = "a-token-for-tests", "main.shop"
MOST_TAGS, LONGEST_TAG, PAGE_SIZE = 20, 256, 2
MODELS, VERSIONS = (f"/api/2.0/mlflow/unity-catalog/{kind}" for kind in ("registered-models", "model-versions"))

catalog = Flask(__name__)
models, versions, files = {}, defaultdict(list), {}


def refuse(message, code="INVALID_PARAMETER_VALUE", status=400):
    response = jsonify(error_code=code, message=message)
    response.status_code = status
    abort(response)


def given(key, default=None):
    return (request.args if request.method == "GET" else request.json).get(key, default)


def check_token():
    if (
        not request.path.startswith(("/signed/", "/.well-known/"))
        and request.headers.get("Authorization") != f"Bearer {TOKEN}"
    ):
        refuse("Invalid access token.", "PERMISSION_DENIED", 403)


def check_experiment():
    if request.path.endswith("/experiments/create") and not given("name").startswith("/"):
        refuse("An experiment name must be an absolute path within the Databricks workspace.")


def checked_name(name):
    if not re.fullmatch(r"[^. /]+\.[^. /]+\.[^. /]+", name):
        refuse("Please specify all three levels of the model in the form catalog_name.schema_name.model_name.")
    if not name.lower().startswith(f"{SCHEMA}."):
        refuse(f"Schema '{name.rpartition('.')[0]}' does not exist.", "SCHEMA_DOES_NOT_EXIST", 404)
    return name.lower()


def model(name=None):
    name = checked_name(name or given("name"))
    return models.get(name) or refuse(f"Routine or Model '{name}' does not exist.", "RESOURCE_DOES_NOT_EXIST", 404)


def version():
    return versions[model()["name"]][int(given("version")) - 1]


def tagged(owner, tags):
    for tag in tags:
        key, value = tag["key"], tag["value"]
        if re.search(r"[.,\-=/:]", key) or max(len(key), len(value)) > LONGEST_TAG or value != value.strip():
            refuse(f"The tag {key} is not valid.")
        owner["tags"] = [*(one for one in owner.get("tags", ()) if one["key"] != key), {"key": key, "value": value}]
        if len(owner["tags"]) > MOST_TAGS:
            refuse("Too many tags.")
    return owner


@catalog.get("/.well-known/databricks-config")
def describe_host():
    return {"workspace_id": "1"}


@catalog.post(f"{MODELS}/create")
def create_model():
    name = checked_name(given("name"))
    models[name] = tagged({"name": name, "creation_timestamp": time.time_ns() // 10**6}, given("tags", ()))
    return {"registered_model": models[name]}


@catalog.get(f"{MODELS}/get")
def get_model():
    return {"registered_model": model()}


@catalog.post(f"{MODELS}/set-tag")
def tag_model():
    tagged(model(), [request.json])
    return {}


@catalog.post(f"{MODELS}/alias")
def set_alias():
    model()["aliases"] = [{"alias": given("alias"), "version": version()["version"]}]
    return {}


@catalog.get(f"{MODELS}/alias")
def get_by_alias():
    return {"model_version": versions[model()["name"]][int(model()["aliases"][0]["version"]) - 1]}


@catalog.get(f"{MODELS}:is-databricks-sdk-models-artifact-repository-enabled")
def uses_the_sdk_for_files():
    return {"is_databricks_sdk_models_artifact_repository_enabled": False}


@catalog.post(f"{VERSIONS}/create")
def create_version():
    name = model()["name"]
    new = {key: given(key) for key in ("source", "run_id", "description")}
    new |= {"name": name, "version": str(len(versions[name]) + 1), "status": "PENDING_REGISTRATION"}
    versions[name].append(tagged(new, given("tags", ())))
    return {"model_version": new}


@catalog.post(f"{VERSIONS}/finalize")
def finalize_version():
    version()["status"] = "READY"
    return {"model_version": version() | {"tags": []}}


@catalog.get(f"{VERSIONS}/get")
def get_version():
    return {"model_version": version()}


@catalog.post(f"{VERSIONS}/set-tag")
def tag_version():
    tagged(version(), [request.json])
    return {}


@catalog.get(f"{VERSIONS}/search")
def search_versions():
    named = re.fullmatch(r"name ?= ?'([^']+)'", given("filter", "")) or refuse("Only a filter on the name is allowed.")
    found, start = versions[model(named[1])["name"]][::-1], int(given("page_token", 0))
    page = {"model_versions": [one | {"tags": []} for one in found[start : start + PAGE_SIZE]]}
    return page | ({"next_page_token": str(start + PAGE_SIZE)} if found[start + PAGE_SIZE :] else {})


@catalog.get(f"{VERSIONS}/get-download-uri")
def storage_location():
    return {"artifact_uri": Path("closed without credentials").resolve().as_uri()}


@catalog.post(f"{VERSIONS}/generate-temporary-credentials")
def credentials():
    return {"credentials": {"storage_mode": "DEFAULT_STORAGE"}}


@catalog.post("/api/2.0/fs/create-<any(upload,download):purpose>-url")
def signed_link(purpose):
    return {"url": f"{request.host_url}signed{given('path')}"}


@catalog.route("/signed/<path:path>", methods=["GET", "PUT"])
def signed_file(path):
    if request.method == "PUT":
        files[path] = request.get_data()
    return Response(files[path]) if path in files else abort(404)


@catalog.get("/api/2.0/fs/directories/<path:path>")
def list_folder(path):
    folder = f"{path.rstrip('/')}/"
    below = {folder + name.removeprefix(folder).partition("/")[0] for name in files if name.startswith(folder)}
    contents = [
        {"path": f"/{name}", "is_directory": name not in files, "file_size": len(files.get(name, ""))} for name in below
    ]
    return {"contents": contents} if contents else refuse("No such directory.", "NOT_FOUND", 404)


def serve(port):
    os.environ["_MLFLOW_SERVER_FILE_STORE"] = "sqlite:///runs.db"
    os.environ["_MLFLOW_SERVER_ARTIFACT_ROOT"] = Path("artifacts").resolve().as_uri()
    from mlflow.server import app as tracking

    catalog.before_request(check_token)
    tracking.before_request(check_token)
    tracking.before_request(check_experiment)

    def workspace(environment, respond):
        is_tracking = re.match("/api/2.0/mlflow/(experiments|runs|logged-models)/", environment["PATH_INFO"])
        return (tracking if is_tracking else catalog)(environment, respond)

    server = make_server("127.0.0.1", port, workspace, threaded=True)
    print("Listening", flush=True)
    server.serve_forever()


if __name__ == "__main__":
    serve(int(sys.argv[1]))
