dunnock_part(dunnock_explain)
# None of this is on the path of a run, and the library's size counts.
target_compile_options(dunnock_explain PRIVATE $<$<NOT:$<CONFIG:Debug>>:-Os>)

# page.inc is page/page.html as a string, with each {{NAME}} replaced by the file page/NAME.
file(GLOB pieces CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/page page/*)
file(READ page/page.html page)
foreach(piece ${pieces})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS page/${piece})
  file(READ page/${piece} text)
  string(REPLACE "{{${piece}}}" "${text}" page "${page}")
endforeach()
file(CONFIGURE OUTPUT page.inc CONTENT "R\"page(@page@)page\"\n" @ONLY)
target_include_directories(dunnock_explain PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
