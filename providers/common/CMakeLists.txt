file(GLOB sources CONFIGURE_DEPENDS *.c)
list(FILTER sources EXCLUDE REGEX "/xml[^/]*$")
add_library(pvl_common STATIC ${sources})
target_include_directories(pvl_common PUBLIC ${PROJECT_SOURCE_DIR}/include
                                             ${PROJECT_SOURCE_DIR}/providers)
target_link_libraries(pvl_common PUBLIC OpenSSL::Crypto Threads::Threads)

# Apart, because libxml2 and its ICU tables are large and most providers read only JSON.
add_library(pvl_common_xml STATIC xml.c)
target_link_libraries(pvl_common_xml PUBLIC pvl_common PkgConfig::XML)
