"""With the real API server: credentials in a Secret, and the CSI driver's own topology keys."""

import pytest

from bed.labelling import zones_in
from bed.objects import REGION, ZONE, affinity, labels_of, pinned_zones, pod, pv, resource
from bed.vcsim import PASSWORD, USER
from bed.vsphere import DRIVER, LABELS, ON_DS_A, admit, in_tree, label, section, source
from bed.wait import wait_for

RBAC = "rbac.authorization.k8s.io"


def secret(password):
    entries = {"127.0.0.1.username": USER, "127.0.0.1.password": password}
    return resource("v1", "Secret", "vsphere", namespace="kube-system", stringData=entries)


@pytest.fixture
def secret_flags(vcenter, configure):
    config = "[Global]\nsecret-name = vsphere\nsecret-namespace = kube-system\n"
    return configure(config + section(vcenter, user=None, password=None) + LABELS)


@pytest.mark.api_only
def test_a_secret_that_is_missing_then_made_then_rotated(
    site, vcenter, cluster, secret_flags, webhook
):
    replica = webhook(*secret_flags, f"--kubeconfig={cluster.kubeconfig}")
    cluster.add_node("a", "zone-a", "region-1")
    assert "from the Secret kube-system/vsphere" in admit(replica, ON_DS_A)
    assert replica.metric("pv_labeler_lookups_total", result="config") == 1
    assert not vcenter.requests

    cluster.create(secret(PASSWORD + "\n"))
    wait_for(lambda: admit(replica, ON_DS_A) == "zone-a", "the new Secret")

    vcenter.password = "n3w-pw"
    vcenter.expire_sessions()
    for volume in site.cns["ds-a"][:3]:
        assert "InvalidLogin" in admit(replica, volume)
    cluster.replace(secret("n3w-pw"))
    wait_for(lambda: admit(replica, site.cns["ds-a"][0]) == "zone-a", "the rotated Secret")
    assert vcenter.calls["Login"] == 3
    assert PASSWORD not in replica.log and "n3w-pw" not in replica.log


@pytest.mark.api_only
def test_openshifts_file_with_the_secret_that_its_variables_name(vcenter, cluster, configure):
    config = f"""global:
  insecureFlag: true
  secretName: vsphere-creds
  secretNamespace: openshift-config
vcenter:
  127.0.0.1:
    server: 127.0.0.1
    port: {vcenter.port}
    datacenters:
    - DC0
labels:
  zone: k8s-zone
  region: k8s-region
nodes: {{}}
"""
    cluster.create(secret(PASSWORD))
    cluster.add_node("a", "zone-a", "region-1")
    env = {"VSPHERE_SECRET_NAME": "vsphere", "VSPHERE_SECRET_NAMESPACE": "kube-system"}
    flags = [*configure(config), f"--kubeconfig={cluster.kubeconfig}"]
    assert zones_in(label(flags, ON_DS_A, env=env, expect=0)) == ["zone-a"]


@pytest.mark.api_only
def test_getting_that_one_secret_is_enough(cluster, secret_flags):
    def grant(name, rule):
        cluster.create(resource(f"{RBAC}/v1", "ClusterRole", name, rules=[rule]))
        role = {"apiGroup": RBAC, "kind": "ClusterRole", "name": name}
        subjects = [{"kind": "ServiceAccount", "name": "reader", "namespace": "default"}]
        binding = resource(
            f"{RBAC}/v1", "ClusterRoleBinding", name, roleRef=role, subjects=subjects
        )
        cluster.create(binding)

    cluster.create(secret(PASSWORD))
    cluster.add_node("a", "zone-a", "region-1")
    cluster.create(resource("v1", "ServiceAccount", "reader", namespace="default"))
    kubeconfig = cluster.kubeconfig_for("reader", cluster.service_account_token("reader"))
    flags = [*secret_flags, f"--kubeconfig={kubeconfig}"]

    grant("nodes", {"apiGroups": ["*"], "resources": ["nodes", "csinodes"], "verbs": ["list"]})
    refusal = wait_for(lambda: (it := label(flags, ON_DS_A)).returncode == 1 and it.stderr)
    assert "the Secret kube-system/vsphere" in refusal and "forbidden" in refusal

    one_secret = {"resources": ["secrets"], "resourceNames": ["vsphere"], "verbs": ["get"]}
    grant("secret", {"apiGroups": [""], **one_secret})
    wait_for(lambda: zones_in(label(flags, ON_DS_A)) == ["zone-a"], "the permission")


@pytest.mark.api_only
def test_an_in_tree_volume_is_labelled_where_nodes_carry_the_keys_that_kubelets_read(
    cluster, flags
):
    for name in "ab":
        carried = {
            "topology.csi.vmware.com/zone": f"zone-{name}",
            "topology.csi.vmware.com/region": "region-1",
        }
        cluster.add_node(
            name, f"zone-{name}", "region-1", labels=carried, drivers={DRIVER: list(carried)}
        )
    flags = [*flags, f"--kubeconfig={cluster.kubeconfig}"]
    first, second = label(flags, in_tree(ON_DS_A), in_tree("[ds-b] k/d"), expect=0).json()["items"]
    assert labels_of(first) == {ZONE: "zone-a", REGION: "region-1"}
    assert labels_of(second) == {ZONE: "zone-b", REGION: "region-1"}
    assert (pinned_zones(first), pinned_zones(second)) == (["zone-a"], ["zone-b"])


@pytest.mark.api_only
def test_an_in_tree_volume_is_pinned_by_the_drivers_key_where_nodes_lack_those(cluster, flags):
    key = "topology.csi.vmware.com/k8s-zone"
    for name in "ab":
        carried = {key: f"zone-{name}"}
        cluster.add_node(name, f"zone-{name}", "region-1", labels=carried, drivers={DRIVER: [key]})
    flags = [*flags, f"--kubeconfig={cluster.kubeconfig}"]
    (volume,) = label(flags, in_tree(ON_DS_A), expect=0).json()["items"]
    assert labels_of(volume) == {}
    assert volume["spec"]["nodeAffinity"] == affinity({key: "zone-a"})


def test_report_13_a_bound_volume_is_pinned_by_the_key_that_nodes_carry(
    site, vcenter, cluster, configure, serve
):
    zone_key, region_key = (f"topology.csi.vmware.com/k8s-{level}" for level in ("zone", "region"))
    for name in "ab":
        carried = {zone_key: f"zone-{name}", region_key: "region-1"}
        cluster.add_node(name, labels=carried, drivers={DRIVER: list(carried)})
    cluster.create_bound(pv("old", source(site.cns["ds-a"][0])), "data")

    config = section(vcenter) + '[Labels]\ntopology-categories = "k8s-region, k8s-zone"\n'
    serve(*configure(config), f"--kubeconfig={cluster.kubeconfig}", "--pin=all")
    stored = cluster.wait("pv", "old", lambda volume: volume["spec"].get("nodeAffinity"))
    assert pinned_zones(stored, zone_key) == ["zone-a"]
    assert pinned_zones(stored, ZONE) == []

    cluster.create(pod("app", "data"))
    assert cluster.wait_scheduled("app") == "a"
    assert cluster.get("pvc", "data")["status"]["phase"] == "Bound"
