pvl_provider(vsphere pvl_common_xml)
