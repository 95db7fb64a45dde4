"""The forms of vsphere.conf, the places that credentials come from, and TLS."""

import hashlib
import ssl
from urllib.parse import quote

import pytest

from bed.certificates import Authority
from bed.labelling import regions_in, zones_in
from bed.vcsim import PASSWORD, USER, Vcsim
from bed.vsphere import INVENTORY, LABELS, ON_DS_A, admit, label, section
from fakes.vcenter import REST_LOGIN, Vcenter

FORMS = {
    "in-tree": """[Global]
user = "{user}"
password = "{password}"
port = "{port}"
insecure-flag = "1"
[VirtualCenter "127.0.0.1"]
datacenters = "DC0"
[Workspace]
server = "127.0.0.1"
datacenter = "DC0"
default-datastore = "ds-a"
folder = "kubernetes"
[Disk]
scsicontrollertype = pvscsi
[Labels]
zone = k8s-zone
region = k8s-region
""",
    "oldest in-tree": """; before there were sections for vCenters
[Global]
server = 127.0.0.1
port = {port}
user = {user}
password = {password}
insecure-flag
datacenter = /DC0
working-dir = kubernetes
[Labels]
zone = k8s-zone
region = k8s-region
""",
    "workspace only": """[Global]
user = {user}
password = {password}
ca-file = {ca_file}
[Workspace]
server = https://127.0.0.1:{port}/sdk
[Labels]
zone = k8s-zone
region = k8s-region
""",
    "controller manager": """# a tenant
[Global]
port = 1
user = nobody
ca-file = {ca_file}
[VirtualCenter "tenant-1"]
server = localhost
port = {port}
user = {user}
password = {password}
ip-family = ipv4
[Labels]
zone = k8s-zone
region = k8s-region
""",
    "csi": """[Global]
cluster-id = "prod"
ca-file = "{ca_file}"
[VirtualCenter "127.0.0.1"]
insecure-flag = "false"
user = "{user}"
password = "{password}"
port = "{port}"
datacenters = "DC0, "
[NetPermissions "A"]
ips = "*"
[Labels]
topology-categories = "k8s-region, k8s-zone"
""",
    "yaml": """# Global properties are used for all vCenters.
global:
  port: {port}
  caFile: {ca_file}
  soapRoundtripCount: 5
vcenter:
  tenant-1:
    server: 127.0.0.1
    port: 0
    user: {user}
    password: {password}
    datacenters:
      - DC0
labels:
  region: k8s-region
  zone: k8s-zone
""",
    "rancher": """# Global properties in this section will be used for all specified vCenters.

global:
  secretName: "vsphere-cpi-creds"
  secretNamespace: "kube-system"
  port: {port}
  insecureFlag: true

vcenter:
  "127.0.0.1":
    server: "127.0.0.1"
    user: {user}
    password: {password}
    datacenters:
      - "DC0"
labels:
  region: k8s-region
  zone: k8s-zone
""",
    "yaml, global only": """---
global: {{server: "127.0.0.1:{port}", user: {user}, password: {password}, insecureFlag: true}}
labels: {{region: k8s-region, zone: k8s-zone}}
""",
}


def filled(form, vcenter):
    ca_file = vcenter.certificate.ca_file
    return FORMS[form].format(user=USER, password=PASSWORD, port=vcenter.port, ca_file=ca_file)


def assert_labels(flags, **options):
    result = label(flags, ON_DS_A, expect=0, **options)
    assert (zones_in(result), regions_in(result)) == (["zone-a"], ["region-1"]), result.stderr


@pytest.mark.parametrize("form", FORMS)
def test_form(form, vcenter, configure):
    assert_labels(configure(filled(form, vcenter)))


@pytest.mark.parametrize("form", ["oldest in-tree", "controller manager", "yaml"])
def test_form_saved_on_windows(form, vcenter, configure):
    assert_labels(configure("\ufeff" + filled(form, vcenter).replace("\n", "\r\n")))


@pytest.mark.parametrize("form", ["csi", "yaml"])
def test_form_in_utf16(form, vcenter, tmp_path):
    (tmp_path / "saved").write_text(filled(form, vcenter), encoding="utf-16")
    assert_labels(["--cloud-provider=vsphere", f"--cloud-config={tmp_path / 'saved'}"])


def test_govcs_variables(vcenter, configure, tmp_path):
    categories = {"VSPHERE_LABEL_ZONE": "k8s-zone", "VSPHERE_LABEL_REGION": "k8s-region"}
    vcenter.password = "p@ss/w%rd"
    url = f"https://{USER}:{quote(vcenter.password, safe='')}@{vcenter.address}/sdk"
    alone = ["--cloud-provider=vsphere"]
    assert_labels(alone, env={"GOVC_URL": url, "GOVC_INSECURE": "1", **categories})

    (tmp_path / "password").write_text(vcenter.password + "\n", encoding="utf-16")
    known = f"other AB\n{vcenter.address} {thumbprint(vcenter.certificate, 'sha1')}\r\n"
    (tmp_path / "known").write_text(known)
    login = {"GOVC_URL": vcenter.address, "GOVC_USERNAME": USER}
    assert (
        "both GOVC_USERNAME and GOVC_PASSWORD" in label(alone, ON_DS_A, env=login, expect=2).stderr
    )
    login["GOVC_PASSWORD"] = tmp_path / "password"
    assert_labels(
        configure(LABELS), env=login | {"GOVC_TLS_KNOWN_HOSTS": f"/gone:{tmp_path}/known"}
    )

    config = "[Global]\nsecret-name = creds\nsecret-namespace = kube-system\n"
    flags = configure(config + section(vcenter, user=None, password=None, ca_file=None) + LABELS)
    login["GOVC_TLS_CA_CERTS"] = vcenter.certificate.ca_file
    assert_labels(flags, env=login)
    vcenter.requests.clear()
    label(flags, ON_DS_A, env=login | {"GOVC_URL": "127.0.0.1:1"}, expect=1)
    assert not vcenter.requests


def test_govcs_variables_change_no_login_that_works(vcenter, configure, tmp_path):
    govc = {"GOVC_URL": vcenter.address, "GOVC_USERNAME": "admin", "GOVC_PASSWORD": "stale"}
    assert_labels(configure(section(vcenter) + LABELS), env=govc)
    (tmp_path / "127.0.0.1.username").write_text(USER)
    (tmp_path / "127.0.0.1.password").write_text(PASSWORD)
    flags = configure(section(vcenter, user=None, password=None) + LABELS)
    assert_labels(flags, env=govc | {"VSPHERE_SECRETS_DIRECTORY": tmp_path})
    assert vcenter.calls["Login"] == 2

    flags = configure(section(vcenter, ca_file=None) + LABELS)
    label(flags, ON_DS_A, env=govc | {"GOVC_INSECURE": "1"}, expect=1)
    assert vcenter.calls["Login"] == 2


def test_a_mounted_secret_takes_over_from_a_refused_password(vcenter, configure, tmp_path):
    flags = configure(filled("rancher", vcenter))
    mounted = {"VSPHERE_SECRETS_DIRECTORY": tmp_path}
    vcenter.password = "rotated"
    assert "InvalidLogin" in label(flags, ON_DS_A, env=mounted, expect=1).stderr
    assert vcenter.calls["Login"] == 1
    (tmp_path / "127.0.0.1.username").write_text(USER)
    (tmp_path / "127.0.0.1.password").write_text("rotated")
    assert_labels(flags, env=mounted)
    assert (vcenter.calls["Login"], vcenter.calls[REST_LOGIN]) == (3, 1)


def test_form_pasted_from_a_web_page(vcenter, configure):
    pasted = filled("csi", vcenter).replace(", ", ",\xa0").replace("user = ", "user =\xa0")
    assert_labels(configure(pasted))


def test_variables_alone(vcenter):
    variables = {
        "VSPHERE_VCENTER": "127.0.0.1",
        "VSPHERE_VCENTER_PORT": vcenter.port,
        "VSPHERE_USER": USER,
        "VSPHERE_PASSWORD": PASSWORD,
        "VSPHERE_CAFILE": vcenter.certificate.ca_file,
        "VSPHERE_DATACENTER": "DC0",
        "VSPHERE_LABEL_ZONE": "k8s-zone",
        "VSPHERE_LABEL_REGION": "k8s-region",
    }
    assert_labels(["--cloud-provider=vsphere"], env=variables)


def test_a_password_in_the_environment_stands_in_for_the_secret(vcenter, configure):
    config = "[Global]\nsecret-name = creds\nsecret-namespace = kube-system\n"
    flags = configure(config + section(vcenter, user=None, password=None) + LABELS)
    assert "kube-system/creds" in label(flags, ON_DS_A, expect=1).stderr
    assert_labels(flags, env={"VSPHERE_USER": USER, "VSPHERE_PASSWORD": PASSWORD})


@pytest.mark.parametrize(
    ("labels", "zone", "region"),
    [
        ("topology-categories = k8s-zone, k8s-region, rack", "zone-a", "region-1"),
        ("topology-categories = site, hall, b, c, rack", "rack-1", "site-1"),
        ("topology-categories = k8s-region, rack", "rack-1", "region-1"),
        ("topology-categories = k8s-region", "region-1", None),
        ("topology-categories = site, hall, rack\nzone = hall", "hall-1", "site-1"),
    ],
)
def test_which_category_is_the_zone(labels, zone, region, new_vcenter, configure):
    vcenter = new_vcenter(**INVENTORY)
    more = {"site": {"DC0": "site-1"}, "hall": {"DC0_C0": "hall-1"}, "rack": {"DC0_C0": "rack-1"}}
    vcenter.simulator.add(tags=more)
    result = label(configure(f"{section(vcenter)}[Labels]\n{labels}\n"), ON_DS_A, expect=0)
    assert (zones_in(result), regions_in(result)) == ([zone], [region])


SERVER = '[VirtualCenter "127.0.0.1"]\nuser = u\npassword = hunter2\n'


def vcenters(count):
    sections = (f'[VirtualCenter "127.0.0.{index + 1}"]\n' for index in range(count))
    return "[Global]\nuser = u\npassword = hunter2\n" + "".join(sections)


BAD_CONFIGS = [
    (SERVER + "port = https\n", ":4: port must be a number"),
    (SERVER + "port = 65536\n", ":4: port must be a number"),
    (SERVER + "insecure-flag = maybe\n", ":4: insecure-flag must be true or false"),
    (SERVER + "thumbprint = AB:CD\n", ":4: thumbprint must be the certificate's SHA-1"),
    (SERVER + "secret-name = creds\n", ":4: secret-name needs the Secret's namespace"),
    (SERVER + "server = hunter2@127.0.0.1/x\n", ":4: server must be a host name"),
    (SERVER + "[Labels]\ntopology-categories = a,b,c,d,e,f\n", ":5: topology-categories lists"),
    ('[VirtualCenter "127.0.0.1"]\nuser = u\npassword = #hunter2\n', ":2: user needs a password"),
    ("[Global]\npassword = hunter2\n", "no vCenter is named; add a section"),
    ("password = hunter2\n", "neither INI"),
    ("global:\n  password: hunter2\n", "no vCenter is named; add a server"),
    ("global:\n  server: 127.0.0.1\n  insecureFlag: hunter2\n", ":3: insecureFlag must be"),
    (vcenters(2000), "limit of 32 vCenters"),
]


@pytest.mark.parametrize(("config", "message"), BAD_CONFIGS, ids=[each[1] for each in BAD_CONFIGS])
def test_a_bad_config_names_its_line_and_no_secret(config, message, configure):
    result = label(configure(config), "file:share", expect=2)
    assert "vsphere.conf" in result.stderr and message in result.stderr
    assert "hunter2" not in result.stderr


def test_the_most_vcenters(configure):
    assert zones_in(label(configure(vcenters(32)), "file:share", expect=0)) == [None]


def test_no_config():
    assert "VSPHERE_VCENTER" in label(["--cloud-provider=vsphere"], ON_DS_A, expect=2).stderr


def test_an_unknown_datacenter_is_named(vcenter, configure):
    result = label(configure(section(vcenter, datacenters="DC0,C0") + LABELS), ON_DS_A, expect=1)
    assert 'shows no datacenter "C0"' in result.stderr


def test_report_20_backslashes_and_markup_in_credentials(tmp_path, certificate, configure):
    with Vcsim(tmp_path, certificate, user="LAB\\svc", password='a"b<&c') as simulator:
        simulator.add(**INVENTORY)
        assert_labels(configure(section(simulator, user=r"LAB\\svc", password=r"a\"b<&c") + LABELS))

        flags = configure(section(simulator, user=r"LAB\svc", password=r"a\"b<&c") + LABELS)
        result = label(flags, ON_DS_A, expect=2)
        assert "vsphere.conf:3" in result.stderr and "double the backslash" in result.stderr


@pytest.mark.parametrize(
    "files",
    [
        {"127.0.0.1.username": USER + "\n", "127.0.0.1.password": PASSWORD + "\r\n"},
        {"server_a": "::1", "server_b": "127.0.0.1", "username_b": USER, "password_b": PASSWORD},
    ],
)
def test_credentials_in_a_folder(files, vcenter, configure, tmp_path):
    config = f"[Global]\nsecrets-directory = {tmp_path}\n"
    flags = configure(config + section(vcenter, user=None, password=None) + LABELS)
    assert "lacks 127.0.0.1.username" in label(flags, ON_DS_A, expect=1).stderr
    assert not vcenter.requests
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    assert_labels(flags)


@pytest.mark.parametrize("missing", ["the folder", "the password", "the CA"])
def test_a_missing_file_is_no_missing_disk(missing, site, vcenter, configure, webhook, tmp_path):
    folder = tmp_path / "secrets"
    if missing != "the folder":
        folder.mkdir()
        (folder / "127.0.0.1.username").write_text(USER)
        (folder / "127.0.0.1.password").symlink_to(tmp_path / "password")
    settings = {"user": None, "password": None}
    if missing == "the CA":
        (tmp_path / "password").write_text(PASSWORD)
        settings["ca_file"] = folder / "ca.pem"
    config = f"[Global]\nsecrets-directory = {folder}\n{section(vcenter, **settings)}{LABELS}"
    replica = webhook(*configure(config))
    for volume in (ON_DS_A, site.cns["ds-a"][0]):
        assert str(folder) in admit(replica, volume)
    result = "config" if missing == "the CA" else "denied"
    assert replica.metric("pv_labeler_lookups_total", result=result) == 2


def thumbprint(certificate, algorithm):
    der = ssl.PEM_cert_to_DER_cert(certificate.cert_file.read_text())
    return hashlib.new(algorithm, der).digest().hex(":").upper()


@pytest.mark.parametrize("algorithm", ["sha1", "sha256"])
def test_a_thumbprint_stands_in_for_the_ca(algorithm, vcenter, configure):
    pinned = thumbprint(vcenter.certificate, algorithm)
    assert_labels(configure(section(vcenter, ca_file=None, thumbprint=pinned) + LABELS))


@pytest.mark.parametrize("trust", ["nothing", "another CA", "another certificate"])
def test_an_untrusted_server_gets_no_request(trust, vcenter, configure, tmp_path):
    other = Authority(tmp_path).issue()
    settings = {
        "ca_file": other.ca_file if trust == "another CA" else None,
        "thumbprint": thumbprint(other, "sha256") if trust == "another certificate" else None,
    }
    result = label(configure(section(vcenter, **settings) + LABELS), ON_DS_A, expect=1)
    assert "certificate" in result.stderr
    assert not vcenter.requests


def test_a_certificate_for_another_name_is_refused(site, authority, configure):
    with Vcenter(site.simulator, authority.issue(["vcenter.test"])) as vcenter:
        result = label(configure(section(vcenter) + LABELS), ON_DS_A, expect=1)
        assert "certificate" in result.stderr
        assert not vcenter.requests


def test_an_explicit_http_server_is_honoured(site, configure):
    config = f"[Global]\nserver = {site.simulator.url}\nuser = {USER}\npassword = {PASSWORD}\n"
    assert_labels(configure(config + LABELS))
