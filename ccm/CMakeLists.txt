pvl_layer(net pvl_base PkgConfig::CURL PkgConfig::EVENT OpenSSL::SSL)
pvl_layer(host pvl_net pvl_core ${CMAKE_DL_LIBS})
pvl_layer(kube pvl_net pvl_doc)
pvl_layer(daemon pvl_host pvl_kube)
pvl_layer(cli pvl_daemon)

add_executable(pv-labeler cli/main.c)
target_link_libraries(pv-labeler PRIVATE pvl_cli)
install(TARGETS pv-labeler RUNTIME DESTINATION bin)
