pvl_provider(static pvl_common)
