core_sources += files(
  'account.c',
  'batch.c',
  'bpf.c',
  'linux.c',
)

if with_bpf
  # The programs see the headers that the C compiler sees, which in a cross build are the target's.
  bpf_flags = ['-target', host_machine.endian() == 'big' ? 'bpfeb' : 'bpfel', '-O2', '-g', '-Wall', '-ffreestanding',
    '-nostdlibinc', '-fdebug-compilation-dir=.', '-idirafter', libbpf.get_variable('includedir')]
  foreach line : run_command(cc.cmd_array(), '-E', '-v', '-xc', '/dev/null', check: true).stderr().split('\n')
    if line.startswith(' /') and line.split().length() == 1
      bpf_flags += ['-idirafter', line.strip()]
    endif
  endforeach
endif

foreach name : ['account', 'batch']
  object = []
  if with_bpf
    object = custom_target(name + '.bpf.o', input: name + '.bpf.c', output: name + '.bpf.o', depfile: name + '.bpf.d',
      command: [clang, bpf_flags, '-MD', '-MF', '@DEPFILE@', '-c', '@INPUT@', '-o', '@OUTPUT@'])
  endif
  core_sources += custom_target(name + '_image.c', output: name + '_image.c', capture: true,
    command: [find_program('embed'), name, object])
endforeach
