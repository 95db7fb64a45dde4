"""Runs Debian's Keystone or Cinder from an unpacked tree, for `bed.openstack`.

Arguments: TREE CONFIG keystone|cinder migrate|serve [PORT PASSWORD]
"""

import os
import site
import sys
from wsgiref.simple_server import make_server

ZONES = ("az-1", "az 2")


def keystone_manage(config: str, *arguments: str) -> None:
    """In a child, as the command can parse its options only once in a process."""
    from keystone.cmd import cli

    if child := os.fork():
        if os.waitpid(child, 0)[1]:
            sys.exit(f"keystone-manage {arguments[0]} failed")
        return
    sys.argv = ["keystone-manage", "--config-file", config, *arguments]
    cli.main(argv=sys.argv)
    os._exit(0)


def migrate_cinder(config: str) -> None:
    from cinder import objects

    objects.register_all()
    from cinder import context, db
    from cinder.common.config import CONF
    from cinder.db import migration
    from cinder.volume.rpcapi import VolumeAPI

    CONF(["--config-file", config], project="cinder")
    migration.db_sync()
    # The API accepts a zone only if a volume service is registered in it.
    for number, zone in enumerate(ZONES):
        service = {
            "host": f"host-{number}@none",
            "binary": "cinder-volume",
            "topic": "cinder-volume",
            "availability_zone": zone,
            "rpc_current_version": VolumeAPI.RPC_API_VERSION,
            "object_current_version": objects.base.OBJ_VERSIONS.get_current(),
        }
        db.service_create(context.get_admin_context(), service)


def serve(config: str, service: str, port: str, password: str) -> None:
    if service == "keystone":
        owner = [f"--keystone-user={os.getuid()}", f"--keystone-group={os.getgid()}"]
        keystone_manage(config, "fernet_setup", *owner)
        url = f"--bootstrap-public-url=http://127.0.0.1:{port}/v3"
        keystone_manage(config, "bootstrap", f"--bootstrap-password={password}", url)
    sys.argv[1:] = ["--config-file", config]
    if service == "keystone":
        from keystone.server.wsgi import initialize_public_application as application
    else:
        from cinder.wsgi.wsgi import initialize_application as application
    make_server("127.0.0.1", int(port), application()).serve_forever()


def main(tree: str, config: str, service: str, command: str, *arguments: str) -> None:
    site.addsitedir(f"{tree}/usr/lib/python3/dist-packages")
    if command == "serve":
        serve(config, service, *arguments)
    elif service == "keystone":
        keystone_manage(config, "db_sync")
    else:
        migrate_cinder(config)


if __name__ == "__main__":
    main(*sys.argv[1:])
