"""Readers of a hold's marks, and PVs that bear them."""

from bed import objects
from bed.objects import Object, annotations_of
from bed.world import World, is_held

BETA_CLASS = "volume.beta.kubernetes.io/storage-class"
BINDABLE = "pv-labeler/bindable"
SELECTED_NODE = "volume.kubernetes.io/selected-node"


def is_hidden(volume: Object) -> bool:
    return annotations_of(volume).get(BETA_CLASS) == "pv-labeler-held"


def is_bindable(volume: Object) -> bool:
    return BINDABLE in annotations_of(volume)


def hold_annotations(volume: Object) -> list[str]:
    """The keys of those that a hold has left on the PV."""
    keys = (BINDABLE, "pv-labeler/held-reason", "pv-labeler/held-region")
    present = [key for key in keys if key in annotations_of(volume)]
    return [*present, BETA_CLASS] if is_hidden(volume) else present


def create_hidden(world: World, *names: str) -> None:
    """Held PVs, each in a WaitForFirstConsumer class of its name, once the leader has hid them."""
    for name in names:
        world.cluster.create(objects.storage_class(name, wait=True))
        assert is_held(world.cluster.create(world.volume(name, hidden=True, storageClassName=name)))
    for name in names:
        world.cluster.wait("pv", name, is_hidden)
