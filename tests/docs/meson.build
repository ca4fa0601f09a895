# The tutorial is run by the tests of the installed library.
if not sanitized
  test('docs_code', find_program('check_docs'), args: ['code', compiler.cmd_array()], timeout: 180)
  test('docs_links', find_program('check_docs'), args: 'links')
endif
