pvl_layer(base Threads::Threads OpenSSL::Crypto)
pvl_layer(doc pvl_base PkgConfig::YAJL PkgConfig::YAML)
pvl_layer(core pvl_doc)
