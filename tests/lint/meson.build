# Only scripts/lint builds this. Clang installs its headers beside LLVM's.
llvm_config = find_program('llvm-config-14', required: false)
if llvm_config.found()
  shared_module(
    'own_code_only',
    'own_code_only.cpp',
    cpp_args: ['-isystem', run_command(llvm_config, '--includedir', check: true).stdout().strip()],
    override_options: ['optimization=0', 'cpp_std=c++17', 'b_sanitize=none'],
    build_by_default: false,
  )
endif
