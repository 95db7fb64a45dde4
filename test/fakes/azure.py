"""Azure Resource Manager's managed disks, with Entra ID, ADFS and the instance metadata service."""

import base64
import datetime
import json
import re
import uuid
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import jwt
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization

from bed.certificates import Certificate
from bed.objects import Object, csi
from fakes.oauth import OauthCloud, Token, oauth_error, rsa_key
from fakes.server import Request, Response, api_error

DRIVER = "disk.csi.azure.com"
TENANT = "11111111-1111-1111-1111-111111111111"
CLIENT = "22222222-2222-2222-2222-222222222222"
IDENTITY = "33333333-3333-3333-3333-333333333333"
IDENTITY_RESOURCE = (
    "/subscriptions/sub/resourceGroups/rg/providers/"
    "Microsoft.ManagedIdentity/userAssignedIdentities/labeler"
)
_DISKS = re.compile(
    r"(/subscriptions/[^/]+)(/resourcegroups/[^/]+)?/providers/microsoft\.compute/disks(/[^/]+)?"
)


def azure_disk(disk_id: str) -> Object:
    name = disk_id.rpartition("/")[2]
    return {"azureDisk": {"diskName": name, "diskURI": disk_id, "kind": "Managed"}}


def client_certificate(name: str) -> x509.Certificate:
    """Self-signed, for `rsa_key(name)`."""
    subject = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, name)])
    now, day = datetime.datetime.now(datetime.UTC), datetime.timedelta(days=1)
    key = rsa_key(name)
    builder = x509.CertificateBuilder(
        subject, subject, key.public_key(), x509.random_serial_number(), now - day, now + day
    )
    return builder.sign(key, hashes.SHA256())


class Azure(OauthCloud):
    provider = "azure"
    config_name = "azure.json"
    api_prefix = "/subscriptions"

    def __init__(
        self, certificate: Certificate | None = None, latency: float = 0, location: str = "eastus"
    ) -> None:
        super().__init__(certificate, latency)
        self.location = location
        self.disks: dict[str, Object] = {}  # by id, in lower case
        self.subscriptions = {"/subscriptions/sub"}
        self.readable = [""]  # the scopes of the role assignments, in lower case
        self.hidden: set[str] = set()  # disks that are too new to be listed
        self.deleted: set[str] = set()  # disks that are gone, but still listed
        self.filters_lists = True  # by `readable`, page by page; else a list is all or 403
        self.page_size = 50
        self.link_origin = self.url
        self.audience = "https://management.core.windows.net/"
        self.login_endpoint = self.url
        # What the token services accept. Empty one to have it refused.
        self.client_secret = self.new_secret()
        self.client_secrets = {self.client_secret}
        self.certificates: list[x509.Certificate] = []
        self.federated_tokens: set[str] = set()
        self.identities = {"system", IDENTITY, IDENTITY_RESOURCE}
        self._jwt_ids: set[str] = set()

    # Disks

    def add_disk(
        self,
        name: str,
        *zones: str,
        group: str = "rg",
        subscription: str = "sub",
        sku: str = "Premium_LRS",
        location: str | None = None,
    ) -> str:
        """Returns its id."""
        path = "/subscriptions/{}/resourceGroups/{}/providers/Microsoft.Compute/disks/{}"
        disk_id = path.format(subscription, group, name)
        self.subscriptions.add(f"/subscriptions/{subscription}")
        self.disks[disk_id.lower()] = {
            # The real service, too, often gives the group in capitals.
            "id": path.format(subscription, group.upper() if group.isascii() else group, name),
            "name": name,
            "type": "Microsoft.Compute/disks",
            "location": location or self.location,
            **({"zones": list(zones)} if zones else {}),
            "sku": {"name": sku, "tier": "Premium"},
            "properties": {
                "creationData": {"createOption": "Empty"},
                "diskSizeGB": 10,
                "diskState": "Unattached",
                "provisioningState": "Succeeded",
            },
        }
        return disk_id

    def add_volumes(self, count: int, groups: int = 5) -> list[tuple[Object, str]]:
        """Each new disk's PV source, in-tree and CSI by turns, and its zone."""
        volumes = []
        for index in range(count):
            zone = str(index % 3 + 1)
            disk_id = self.add_disk(f"pvc-{uuid.uuid4()}", zone, group=f"rg-{index % groups}")
            source = azure_disk(disk_id) if index % 2 else csi(DRIVER, disk_id)
            volumes.append((source, f"{self.location}-{zone}"))
        return volumes

    def handle_api(self, request: Request, token: Token | None) -> Response:
        if not token:
            return api_error(401, "ExpiredAuthenticationToken", "The access token has expired.")
        if token.scope != self.audience:
            return api_error(401, "InvalidAuthenticationTokenAudience", "Wrong audience.")
        assert request.method == "GET" and request.query["api-version"]
        path = unquote(request.path).lower()
        if path == "/subscriptions":
            return self._list_subscriptions()
        match = _DISKS.fullmatch(path)
        assert match, f"no such operation: {request.target}"
        subscription, group, name = match.groups("")
        if subscription not in self.subscriptions:
            return api_error(404, "SubscriptionNotFound", "The subscription could not be found.")
        scope = path if name else subscription + group
        if (name or not self.filters_lists) and not self._may_read(scope):
            message = (
                f"The client '{token.principal}' does not have authorization to perform action "
                f"'Microsoft.Compute/disks/read' over scope '{scope}'."
            )
            return api_error(403, "AuthorizationFailed", message)
        if not name:
            return self._list(request, scope)
        if path in self.disks and path not in self.deleted:
            return Response(200, self.disks[path])
        message = f"The Resource 'Microsoft.Compute/disks{name}' was not found."
        return api_error(404, "ResourceNotFound", message)

    def _may_read(self, scope: str) -> bool:
        return any(f"{scope}/".startswith(f"{each}/") for each in self.readable)

    def _list_subscriptions(self) -> Response:
        """Those in which the caller has any role."""
        seen = [
            {"id": each, "subscriptionId": each.rpartition("/")[2], "state": "Enabled"}
            for each in sorted(self.subscriptions)
            if self._may_read(each) or any(role.startswith(f"{each}/") for role in self.readable)
        ]
        return Response(200, {"value": seen})

    def _list(self, request: Request, scope: str) -> Response:
        prefix = f"{scope}/"
        found = [key for key in list(self.disks) if key.startswith(prefix)]
        start = int(request.query.get("$skiptoken", 0))
        end = start + self.page_size
        shown = [key for key in found[start:end] if key not in self.hidden and self._may_read(key)]
        page: Object = {"value": [self.disks[key] for key in shown]}
        if end < len(found):
            query = f"api-version={request.query['api-version']}&%24skiptoken={end}"
            page["nextLink"] = f"{self.link_origin}{request.path}?{query}"
        return Response(200, page)

    # Configuration and credentials

    def config(self, **settings: Any) -> str:
        """A setting of None is left out."""
        usual = {
            "cloud": "AzurePublicCloud",
            "tenantId": TENANT,
            "subscriptionId": "sub",
            "resourceGroup": "rg",
            "location": self.location,
            "resourceManagerEndpoint": f"{self.url}/",
            "aadClientId": CLIENT,
            "aadClientSecret": self.client_secret,
        }
        present = {key: value for key, value in (usual | settings).items() if value is not None}
        return json.dumps(present, indent=4)

    def environment(self) -> dict[str, str]:
        return {"AZURE_AUTHORITY_HOST": self.url, "AZURE_POD_IDENTITY_AUTHORITY_HOST": self.url}

    def register_certificate(self, name: str = "first") -> x509.Certificate:
        self.certificates.append(client_certificate(name))
        return self.certificates[-1]

    def write_federated_token(self, path: Path) -> Path:
        self.federated_tokens.add(token := self.new_secret())
        path.write_text(token + "\n")
        return path

    # Token services

    def handle_login(self, request: Request) -> Response:
        if request.path == "/":
            return Response(400)
        if request.path == "/metadata/endpoints":
            authentication = {"loginEndpoint": self.login_endpoint, "audiences": [self.audience]}
            return Response(200, [{"name": "Fake", "authentication": authentication}])
        if request.path == "/metadata/identity/oauth2/token":
            return self._by_imds(request)
        assert request.headers["Content-Type"] == "application/x-www-form-urlencoded"
        form = request.form
        assert form["grant_type"] == "client_credentials"
        adfs = request.path == "/adfs/oauth2/token"
        if not adfs and request.path != f"/{TENANT}/oauth2/v2.0/token":
            return oauth_error(400, "invalid_request", "AADSTS90002: Tenant not found.")
        if form["client_id"] != CLIENT:
            return oauth_error(400, "unauthorized_client", "AADSTS700016: Application not found.")
        if refusal := self._refusal(request, adfs):
            return oauth_error(401, "invalid_client", f"{refusal}\r\nTrace ID: {uuid.uuid4()}")
        assert adfs or form["scope"].endswith("/.default")
        token = self.issue(CLIENT, form["resource"] if adfs else form["scope"][: -len("/.default")])
        body = {"token_type": "Bearer", "expires_in": self.token_life, "access_token": token.text}
        return Response(200, body)

    def _refusal(self, request: Request, adfs: bool) -> str | None:
        form = request.form
        if "client_secret" in form:
            known = form["client_secret"] in self.client_secrets
            return None if known else "AADSTS7000215: Invalid client secret provided."
        assert form["client_assertion_type"].endswith("oauth:client-assertion-type:jwt-bearer")
        assertion = form["client_assertion"]
        self.secrets.add(assertion)
        if not assertion.startswith("eyJ"):
            known = assertion in self.federated_tokens
            return None if known else "AADSTS70021: No matching federated identity record found."
        known = any(self._is_signed(request, assertion, each, adfs) for each in self.certificates)
        return None if known else "AADSTS700027: The certificate is not registered."

    def _is_signed(
        self, request: Request, assertion: str, certificate: x509.Certificate, adfs: bool
    ) -> bool:
        field, digest, algorithm = (
            ("x5t", hashes.SHA1(), "RS256") if adfs else ("x5t#S256", hashes.SHA256(), "PS256")
        )
        header = jwt.get_unverified_header(assertion)
        thumbprint = base64.urlsafe_b64encode(certificate.fingerprint(digest)).decode().rstrip("=")
        if header.get(field) != thumbprint:
            return False
        der = certificate.public_bytes(serialization.Encoding.DER)
        assert base64.b64decode(header["x5c"][0]) == der
        claims = jwt.decode(
            assertion,
            certificate.public_key(),
            [algorithm],
            {"require": ["nbf", "exp", "jti"]},
            audience=self.url + request.path,
            issuer=CLIENT,
        )
        assert claims["sub"] == CLIENT and claims["jti"] not in self._jwt_ids
        self._jwt_ids.add(claims["jti"])
        return True

    def _by_imds(self, request: Request) -> Response:
        query = request.query
        if request.headers["Metadata"] != "true":
            return oauth_error(400, "invalid_request", "Required metadata header not specified")
        assert query["api-version"] == "2018-02-01"
        assert "/" not in query.get("client_id", "") and "/" in query.get("msi_res_id", "/")
        identity = query.get("client_id") or query.get("msi_res_id") or "system"
        if identity not in self.identities:
            return oauth_error(400, "invalid_request", "Identity not found")
        token = self.issue(identity, query["resource"])
        times = {"expires_in": str(self.token_life), "expires_on": str(int(token.expires))}
        return Response(200, {"access_token": token.text, "token_type": "Bearer", **times})
