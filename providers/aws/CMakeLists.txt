pvl_provider(aws pvl_common_xml)
