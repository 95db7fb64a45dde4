pvl_provider(azure pvl_common)
