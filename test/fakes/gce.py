"""Compute Engine's disk API, with Google's metadata server and token services."""

import base64
import re
import uuid
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jwt

from bed.certificates import Certificate
from bed.objects import Object, csi
from fakes.oauth import OauthCloud, Token, key_pem, oauth_error, rsa_key
from fakes.server import Request, Response

DRIVER = "pd.csi.storage.gke.io"
LINK = "https://www.googleapis.com/compute/v1/projects"
PLATFORM_SCOPE = "https://www.googleapis.com/auth/cloud-platform"
READ_SCOPE = "https://www.googleapis.com/auth/compute.readonly"
AUDIENCE = "//iam.googleapis.com/projects/1/locations/global/workloadIdentityPools/p/providers/k8s"
MACHINE = "node@proj.iam.gserviceaccount.com"
ROBOT = "labeler@proj.iam.gserviceaccount.com"
READER = "reader@proj.iam.gserviceaccount.com"  # whom the others may impersonate
TOKEN_BODY = '{"projectNumber":1,"location":"us-central1"}'


def pd(name: str) -> Object:
    return {"gcePersistentDisk": {"pdName": name}}


def compute_error(status: int, reason: str, message: str) -> Response:
    errors = [{"message": message, "domain": "global", "reason": reason}]
    return Response(status, {"error": {"code": status, "message": message, "errors": errors}})


def _parse_fields(text: str) -> dict[str, Any]:
    """`a/b,c(d,e)` as a tree; an empty branch keeps everything below it."""
    root: dict[str, Any] = {}
    bases, node = [root], root
    for part in re.findall(r"[(),]|[^(),/]+", text):
        if part == "(":
            bases.append(node)
        elif part == ")":
            bases.pop()
        elif part == ",":
            node = bases[-1]
        else:
            node = node.setdefault(part, {})
    return root


def _select(value: Any, fields: dict[str, Any]) -> Any:
    if isinstance(value, list):
        return [_select(each, fields) for each in value]
    if not fields:
        return value
    wanted = {key: fields.get(key, fields.get("*")) for key in value}
    return {key: _select(value[key], below) for key, below in wanted.items() if below is not None}


class Gce(OauthCloud):
    provider = "gce"
    config_name = "gce.conf"
    api_prefix = "/compute/v1/"

    def __init__(
        self,
        certificate: Certificate | None = None,
        latency: float = 0,
        project: str = "proj",
        region: str = "us-central1",
    ) -> None:
        super().__init__(certificate, latency)
        self.project, self.region = project, region
        self.zones = [f"{region}-{letter}" for letter in "abc"]
        self.disks: dict[tuple[str, str, str], Object] = {}  # by project, scope and name
        self.projects = {project}
        self.permissions = {"compute.disks.get", "compute.disks.list", "compute.regions.get"}
        self.unreachable: set[str] = set()  # scopes that a listing misses
        self.quota_projects = {"payer"}  # those that the caller may use
        self.page_size = 500
        self.longest_filter = 8192
        # What the token services accept. Empty one to have it refused.
        self.machine_accounts = {MACHINE}
        self.keys: dict[str, Any] = {}
        self.refresh_tokens: set[str] = set()
        self.subject_tokens: set[str] = set()
        self.impersonators = {"federated", "user", ROBOT}
        self._client_secret = self.new_secret()

    # Disks

    def add_disk(self, name: str, *zones: str, project: str | None = None, **fields: Any) -> str:
        """Zonal with one zone, regional with more. Returns its CSI handle."""
        project = project or self.project
        home = f"{LINK}/{project}"
        if len(zones) == 1:
            scope = f"zones/{zones[0]}"
            place = {"zone": f"{home}/{scope}"}
        else:
            scope = f"regions/{zones[0].rpartition('-')[0]}"
            replicas = [f"{home}/zones/{zone}" for zone in zones]
            place = {"region": f"{home}/{scope}", "replicaZones": replicas}
        self.projects.add(project)
        self.disks[project, scope, name] = {
            "kind": "compute#disk",
            "id": str(len(self.disks) + 1),
            "name": name,
            "sizeGb": "10",
            "status": "READY",
            "selfLink": f"{home}/{scope}/disks/{name}",
            "type": f"{home}/{scope}/diskTypes/pd-balanced",
            **place,
            **fields,
        }
        return f"projects/{project}/{scope}/disks/{name}"

    def add_volumes(self, count: int) -> list[tuple[Object, str]]:
        """Each new disk's PV source, in-tree and CSI by turns, and its zone."""
        volumes = []
        for index in range(count):
            name, zone = f"pvc-{uuid.uuid4()}", self.zones[index % len(self.zones)]
            handle = self.add_disk(name, zone)
            volumes.append((pd(name) if index % 2 else csi(DRIVER, handle), zone))
        return volumes

    def handle_api(self, request: Request, token: Token | None) -> Response:
        if not token:
            return compute_error(401, "authError", "Invalid Credentials")
        if token.scope not in (READ_SCOPE, PLATFORM_SCOPE):
            return compute_error(403, "insufficientPermissions", "Insufficient Permission")
        payer = request.headers["X-Goog-User-Project"]
        if payer and payer not in self.quota_projects:
            reply = compute_error(403, "forbidden", "Caller does not have required permission.")
            kind = "type.googleapis.com/google.rpc.ErrorInfo"
            reply.body["error"]["details"] = [{"@type": kind, "reason": "USER_PROJECT_DENIED"}]
            return reply
        _, project, rest = request.path.removeprefix(self.api_prefix).split("/", 2)
        assert request.method == "GET"
        if rest == "aggregated/disks":
            permission, reply = "compute.disks.list", self._list(project, request.query)
        elif match := re.fullmatch(r"((?:zones|regions)/[-\w]+)/disks/([-\w]+)", rest):
            permission, reply = "compute.disks.get", self._get(project, *match.groups())
        else:
            assert rest == f"regions/{self.region}", f"no such method: {request.target}"
            zones = [f"{LINK}/{project}/zones/{zone}" for zone in self.zones]
            permission = "compute.regions.get"
            reply = Response(200, {"kind": "compute#region", "name": self.region, "zones": zones})
        if permission not in self.permissions or project not in self.projects:
            message = f"Required '{permission}' permission for 'projects/{project}'"
            return compute_error(403, "forbidden", message)
        if reply.status != 200:
            return reply
        return Response(200, _select(reply.body, _parse_fields(request.query.get("fields", ""))))

    def _get(self, project: str, scope: str, name: str) -> Response:
        if disk := self.disks.get((project, scope, name)):
            return Response(200, disk)
        path = f"projects/{project}/{scope}/disks/{name}"
        return compute_error(404, "notFound", f"The resource '{path}' was not found")

    def _list(self, project: str, query: dict[str, str]) -> Response:
        expression = query.get("filter", "name eq '.*'")
        if len(expression) > self.longest_filter:
            return compute_error(400, "invalid", "Invalid value for field 'filter'")
        if self.unreachable and query.get("returnPartialSuccess") != "true":
            return compute_error(503, "backendError", "Internal error. Please try again.")
        pattern = re.compile(re.fullmatch(r"name eq '([^']*)'", expression)[1])
        found = sorted(
            key
            for key in list(self.disks)
            if key[0] == project and key[1] not in self.unreachable and pattern.fullmatch(key[2])
        )
        start = int(query.get("pageToken", "at+0=")[3:-1])
        end = start + min(int(query.get("maxResults", 500)), self.page_size)

        scopes = [f"regions/{self.region}", *(f"zones/{zone}" for zone in self.zones)]
        items: Object = {scope: {"warning": {"code": "NO_RESULTS_ON_PAGE"}} for scope in scopes}
        items |= {scope: {"warning": {"code": "UNREACHABLE"}} for scope in self.unreachable}
        items |= {scope: {"disks": []} for _, scope, _ in found[start:end]}
        for key in found[start:end]:
            items[key[1]]["disks"].append(self.disks[key])
        page: Object = {"kind": "compute#diskAggregatedList", "items": items}
        if end < len(found):
            page["nextPageToken"] = f"at+{end}="
        if self.unreachable:
            page["unreachables"] = sorted(self.unreachable)
        return Response(200, page)

    # Configuration and credentials

    def config(self, *lines: str) -> str:
        settings = [f"project-id = {self.project}", f"local-zone = {self.zones[0]}"]
        settings += [f"api-endpoint = {self.url}/compute/v1/", "multizone = true", *lines]
        return "[global]\n" + "".join(f"{line}\n" for line in settings)

    def environment(self) -> dict[str, str]:
        return {"GCE_METADATA_HOST": self.url if self.certificate else self.address}

    def service_account(self, key_id: str = "first") -> Object:
        self.keys[key_id] = rsa_key(key_id).public_key()
        pem = key_pem(rsa_key(key_id))
        self.secrets.add(pem.splitlines()[3])
        return {
            "type": "service_account",
            "project_id": self.project,
            "private_key_id": key_id,
            "private_key": pem,
            "client_email": ROBOT,
            "token_uri": f"{self.url}/token",
            "universe_domain": "googleapis.com",
        }

    def authorized_user(self) -> Object:
        self.refresh_tokens.add(refresh_token := self.new_secret())
        return {
            "type": "authorized_user",
            "client_id": "gcloud",
            "client_secret": self._client_secret,
            "refresh_token": refresh_token,
            "quota_project_id": "payer",
            "token_uri": f"{self.url}/token",
        }

    def workforce_user(self) -> Object:
        user = self.authorized_user()
        del user["token_uri"]
        return user | {
            "type": "external_account_authorized_user",
            "audience": "//iam.googleapis.com/locations/global/workforcePools/p/providers/idp",
            "token_url": f"{self.url}/v1/oauthtoken",
        }

    def external_account(self, token_file: Path | None, impersonate: bool = False) -> Object:
        """Its subject token is written to `token_file`; with none, it is served as JSON."""
        self.subject_tokens.add(subject := self.new_secret())
        if token_file:
            token_file.write_text(subject + "\n")
            source: Object = {"file": str(token_file)}
        else:
            source = {"url": f"{self.url}/subject?for=google", "headers": {"Metadata": "True"}}
            source["format"] = {"type": "json", "subject_token_field_name": "id.token"}
        return {
            "type": "external_account",
            "audience": AUDIENCE,
            "subject_token_type": "urn:ietf:params:oauth:token-type:jwt",
            "token_url": f"{self.url}/v1/token",
            "credential_source": source,
            **(self._impersonation() if impersonate else {}),
        }

    def impersonated_service_account(self, delegates: Sequence[str] = ()) -> Object:
        return {
            "type": "impersonated_service_account",
            "source_credentials": self.authorized_user(),
            "delegates": list(delegates),
            **self._impersonation(),
        }

    def _impersonation(self) -> Object:
        path = f"v1/projects/-/serviceAccounts/{READER}:generateAccessToken"
        return {"service_account_impersonation_url": f"{self.url}/{path}"}

    # Token services

    def handle_login(self, request: Request) -> Response:
        if request.path.startswith("/computeMetadata/v1/"):
            return self._metadata(request)
        if request.path == "/":
            return Response(200, "computeMetadata/\n", {"Metadata-Flavor": "Google"})
        if request.path == "/subject":
            assert request.headers["Metadata"] == "True"
            return Response(200, {"id.token": max(self.subject_tokens, default="withdrawn")})
        assert request.method == "POST"
        if request.path.endswith((":generateAccessToken", ":generateToken")):
            return self._exchange(request)
        assert request.headers["Content-Type"] == "application/x-www-form-urlencoded"
        if request.path == "/v1/oauthtoken":
            pair = base64.b64decode(request.headers["Authorization"].removeprefix("Basic "))
            client = dict(
                zip(("client_id", "client_secret"), pair.decode().split(":"), strict=True)
            )
            return self._by_refresh_token(request.form | client)
        grant = {
            ("/token", "urn:ietf:params:oauth:grant-type:jwt-bearer"): self._by_key,
            ("/token", "refresh_token"): self._by_refresh_token,
            ("/v1/token", "urn:ietf:params:oauth:grant-type:token-exchange"): self._by_federation,
        }[request.path, request.form["grant_type"]]
        return grant(request.form)

    def _granted(self, principal: str, scope: str) -> Response:
        token = self.issue(principal, scope).text
        body = {"access_token": token, "expires_in": self.token_life, "token_type": "Bearer"}
        return Response(200, body)

    def _metadata(self, request: Request) -> Response:
        if request.headers["Metadata-Flavor"] != "Google":
            return Response(403, "Missing Metadata-Flavor:Google header.")
        path = request.path.removeprefix("/computeMetadata/v1/")
        if path == "instance/service-accounts/default/token":
            allowed = MACHINE in self.machine_accounts
            return self._granted(MACHINE, PLATFORM_SCOPE) if allowed else Response(403, "Forbidden")
        texts = {
            "instance/service-accounts/default/email": MACHINE,
            "instance/zone": f"projects/1/zones/{self.zones[0]}",
            "project/project-id": self.project,
        }
        return Response(200, texts[path], {"Metadata-Flavor": "Google"})

    def _by_key(self, form: dict[str, str]) -> Response:
        assertion = form["assertion"]
        self.secrets.add(assertion)
        try:
            claims = jwt.decode(
                assertion,
                self.keys[jwt.get_unverified_header(assertion)["kid"]],
                ["RS256"],
                {"require": ["iat", "exp", "scope"]},
                audience=f"{self.url}/token",
                issuer=ROBOT,
            )
        except (KeyError, jwt.InvalidTokenError):
            return oauth_error(400, "invalid_grant", "Invalid JWT Signature.")
        assert claims["exp"] - claims["iat"] <= 3600
        return self._granted(ROBOT, claims["scope"])

    def _by_refresh_token(self, form: dict[str, str]) -> Response:
        if (form["client_id"], form["client_secret"]) != ("gcloud", self._client_secret):
            return oauth_error(401, "invalid_client", "Unauthorized")
        if form["refresh_token"] not in self.refresh_tokens:
            return oauth_error(400, "invalid_grant", "Token has been expired or revoked.")
        return self._granted("user", PLATFORM_SCOPE)

    def _by_federation(self, form: dict[str, str]) -> Response:
        assert form["audience"] == AUDIENCE
        assert form["subject_token_type"] == "urn:ietf:params:oauth:token-type:jwt"
        assert form["requested_token_type"] == "urn:ietf:params:oauth:token-type:access_token"
        if form["subject_token"] not in self.subject_tokens:
            return oauth_error(400, "invalid_grant", "The ID Token is stale.")
        return self._granted("federated", form["scope"])

    def _exchange(self, request: Request) -> Response:
        """Impersonation, and the service behind gce.conf's token-url."""
        caller = self.bearer(request)
        if request.path.endswith(":generateToken"):
            allowed = caller and caller.principal == MACHINE and request.body.decode() == TOKEN_BODY
            scope = PLATFORM_SCOPE
        else:
            allowed = (
                caller and caller.principal in self.impersonators and caller.scope == PLATFORM_SCOPE
            )
            (scope,) = request.json()["scope"]
        if not allowed:
            message = "Permission 'iam.serviceAccounts.getAccessToken' denied on resource"
            error = {"code": 403, "message": message, "status": "PERMISSION_DENIED"}
            return Response(403, {"error": error})
        token = self.issue(READER, scope)
        return Response(200, {"accessToken": token.text, "expireTime": token.expire_time})
