"""Converts errors that reach the driver only as text into a `UserError` that names the cause and the fix."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from urllib.parse import urlsplit

from intentcast.errors import UserError
from intentcast.locations import AnyPath, as_path, in_time, is_remote, open_store, uri_of
from intentcast.storage.integrity import damage_error

# The JVM, Arrow, deltalake and SQLite pass on the errors of the operating system and of a store only as text.
_NO_ROOM = re.compile(r"No space left on device|Disk quota exceeded|database or disk is full")
_UNREADABLE_FILE = re.compile(r"FAILED_READ_FILE.*?/([^/\s]+/day=[\d-]{10}/[^/\s]+\.parquet)")
_ON_AN_EXECUTOR = re.compile(r"^intentcast\.errors\.UserError: (.+(?:\n\S.*)?)", re.MULTILINE)
_NO_CONNECTOR = re.compile(r'No FileSystem for scheme:? "?\w+|Class [\w.]+\.\w+FileSystem not found')
_FROM_SPARK = re.compile(r"org\.apache\.(hadoop|spark)\.")

# A store's own message may quote a key or a signed request, so it is never passed on.
_STORE_FAULTS = {
    r"NoSuchBucket|specified (bucket|container) does not exist|UnknownStoreException|(Container|Filesystem)NotFound": (
        "The bucket of {store} does not exist.\nCreate it, or correct the path in the settings."
    ),
    r"Unable to (locate|load AWS) credentials|NoAuthWithAWSException|No AWS Credentials|DefaultCredentialsError"
    r"|PartialCredentialsError|failed to retrieve a token": (
        "{client} found no credentials for {store}.\n{credentials}"
    ),
    r"InvalidAccessKeyId|SignatureDoesNotMatch|ExpiredToken|InvalidToken|AccessDenied|Access Denied|\(403\)"
    r"|403 Forbidden|Status Code: 403|AuthenticationFailed|AuthorizationPermissionMismatch|Invalid Credentials"
    r"|does not have storage\.|AccessControlException": (
        "{store} refuses the credentials of {client}: they are wrong, have expired, or lack a permission.\n"
        "{credentials}"
    ),
    r"EndpointConnectionError|(Connect|Read|FS)TimeoutError|ConnectionClosedError|error sending request"
    r"|Unable to execute HTTP request|ServiceRequestError|Client(Connector|Payload)Error|ServerDisconnectedError": (
        "The store at {store} does not answer.\nCheck that it is running, and its endpoint. Then run the command again."
    ),
}
_CREDENTIALS = (
    "Give the driver and the executors a role that may list, read, write and delete there, "
    "or set the store's own environment variables, such as AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY."
)


def check_store(location: str) -> None:
    """Raise within half a minute if a remote location lacks its driver or bucket, is refused, or does not answer."""
    if is_remote(location):

        def ask() -> None:
            store, path = open_store(location)
            # A name that is not there is quick to look up, however many files the folder has.
            with suppress(FileNotFoundError), failures_explained(location):
                store.info(f"{path.rstrip('/')}/_absent")

        in_time(location, ask)


@contextmanager
def failures_explained(*locations: str | AnyPath) -> Iterator[None]:
    """Raise a `UserError` for a full disk, a store's fault, an unreadable file, or an executor's own `UserError`.

    `locations` are those in use, of which the first may be the warehouse.
    """
    try:
        yield
    except UserError:
        raise
    except Exception as error:
        text = "\n".join(f"{type(one).__name__}: {one}" for one in _with_causes(error))
        if explained := _full_disk(text) or _store_fault(text, locations) or _damaged_file(text, locations):
            raise explained from error
        if found := _ON_AN_EXECUTOR.search(text):
            raise UserError(found[1]) from error
        raise


def _full_disk(text: str) -> UserError | None:
    if not (cause := _NO_ROOM.search(text)):
        return None
    return UserError(
        f"A disk is full ({cause[0]}). Completed work is kept, and nothing is half written.\n"
        "Free some space for the warehouse and for temporary files (SPARK_LOCAL_DIRS, or else /tmp), "
        "and run the command again."
    )


def _store_fault(text: str, locations: tuple[str | AnyPath, ...]) -> UserError | None:
    remote = [uri_of(one) for one in locations if is_remote(one)]
    if locations and not remote:
        return None
    store = " or ".join([one for one in remote if urlsplit(one).netloc in text] or remote) or "the object store"
    if _NO_CONNECTOR.search(text):
        return UserError(
            f"Spark has no connector for {store}.\n"
            'Add one under [spark.properties]. For S3 that is "spark.jars.packages" = '
            '"org.apache.hadoop:hadoop-aws:VERSION", with the version of the hadoop-client-api jar in Spark.'
        )
    for pattern, message in _STORE_FAULTS.items():
        if re.search(pattern, text):
            client = "Spark" if _FROM_SPARK.search(text) else "Intentcast"
            return UserError(message.format(store=store, client=client, credentials=_CREDENTIALS))
    return None


def _damaged_file(text: str, locations: tuple[str | AnyPath, ...]) -> UserError | None:
    if locations and (found := _UNREADABLE_FILE.search(text)) and (path := as_path(locations[0]) / found[1]).exists():
        return damage_error(path, "is damaged")
    return None


def _with_causes(error: BaseException | None) -> Iterator[BaseException]:
    while error:
        yield error
        error = error.__cause__ or error.__context__
