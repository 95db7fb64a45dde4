pvl_provider(openstack pvl_common)
