pvl_provider(gce pvl_common)
