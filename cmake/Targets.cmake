# Not CMAKE_INSTALL_LIBDIR: the program looks here, relative to itself, on every distribution.
set(PVL_PROVIDER_DIR lib/pv-labeler/providers)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

# The program's time goes into small functions of other files. The kit is left out, as third
# parties link it with their own compilers.
include(CheckIPOSupported)
check_ipo_supported(RESULT can_optimise_whole)
function(pvl_optimise_whole target)
  if(can_optimise_whole AND NOT PVL_SANITIZE AND CMAKE_C_COMPILER_ID STREQUAL "GNU")
    set_target_properties(${target} PROPERTIES INTERPROCEDURAL_OPTIMIZATION_RELEASE ON
                                               INTERPROCEDURAL_OPTIMIZATION_RELWITHDEBINFO ON)
  endif()
endfunction()

# pvl_layer(NAME LIBRARY...): the static library pvl_NAME, from the folder NAME.
function(pvl_layer name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${name}/*.c)
  list(FILTER sources EXCLUDE REGEX "/main\\.c$")
  add_library(pvl_${name} STATIC ${sources} ${PROJECT_SOURCE_DIR}/labeler/base/memory.h)
  set_target_properties(pvl_${name} PROPERTIES LINKER_LANGUAGE C)
  target_include_directories(pvl_${name} PUBLIC ${CMAKE_CURRENT_SOURCE_DIR}
                                                ${PROJECT_SOURCE_DIR}/include)
  target_link_libraries(pvl_${name} PUBLIC ${ARGN})
  pvl_optimise_whole(pvl_${name})
endfunction()

# pvl_provider(NAME LIBRARY...): NAME.so from the current folder. Its objects, pvl_provider_NAME,
# are there for unit tests and fuzz targets to link.
function(pvl_provider name)
  file(GLOB sources CONFIGURE_DEPENDS *.c)
  add_library(pvl_provider_${name} OBJECT ${sources})
  target_include_directories(pvl_provider_${name} PUBLIC ${PROJECT_SOURCE_DIR}/include
                                                         ${PROJECT_SOURCE_DIR}/providers)
  target_link_libraries(pvl_provider_${name} PUBLIC ${ARGN})

  add_library(${name} MODULE)
  target_link_libraries(${name} PRIVATE pvl_provider_${name})
  set_target_properties(${name} PROPERTIES PREFIX ""
                        LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${PVL_PROVIDER_DIR})
  target_link_options(${name} PRIVATE
                      LINKER:--version-script=${PROJECT_SOURCE_DIR}/providers/exports.map
                      $<$<NOT:$<BOOL:${PVL_SANITIZE}>>:LINKER:-z,defs>)
  # The loader refuses a file that others can write to, which a umask of 002 would leave.
  add_custom_command(TARGET ${name} POST_BUILD
                     COMMAND chmod go-w $<TARGET_FILE:${name}> $<TARGET_FILE_DIR:${name}>)
  install(TARGETS ${name} LIBRARY DESTINATION ${PVL_PROVIDER_DIR})
endfunction()
