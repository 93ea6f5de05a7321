uvtrace(1)

# NAME

uvtrace - show what a libuv loop does, phase by phase

# SYNOPSIS

*uvtrace* _command_ [_options_] ...

*uvtrace* [_command_] --help

*uvtrace* --version

# DESCRIPTION

A _target_ is an example's name, a C or C++ file, a script for Node or a command.
After -- it is always a command. Options come before it, and what follows it goes
to the program. A
_time_ is written 500us, 20ms or 1s. A recording can be read while it is still
being written.

*run* and *record* also follow processes that the program leaves running, if they
have libuv loaded, until those end or uvtrace is interrupted.

# COMMANDS

*examples* [--json] [_name_]
	List the examples in learning order, or print one's source.

*run* [--json] [--all] [--no-fold] [-o _file_] [_recording options_] _target_
	Print the trace, with the program's output in it, while the program runs.
	Ctrl-C ends the program and finishes the trace; a second one kills it.

*record* -o _file_ [--check] [--tasks] [--keep-last _size_] [_recording options_] _target_
	Write a recording, and leave the program's streams and terminal alone. With
	*--check*, report memory that is freed or overwritten while libuv holds it, as
	*run* does. With
	*--tasks*, record each JavaScript timer, tick and promise, as *run* does. With
	*--keep-last*, keep only the end of the run, in at most _size_ (such as 64M).
	A recording that nears the last tenth, or the last GiB, of its disk does the
	same by itself, and says so.

*inspect* [--json] [--all] [--for _time_] [--watch] [-o _file_] [--force] _pid_
	Explain a process that is already running: what each loop is doing, what keeps
	it alive, where its time goes, and the findings. It writes nothing into the
	process. It samples for _time_, one second by default; *--watch* redraws until
	Ctrl-C. *--all* adds libuv's and Node's own handles. *-o* saves a recording.

*show* [--json] [--all] [--no-fold] [_filters_] _file_
	Print a recording: with --json one object a line, with --all also what Node
	does for itself, and with --no-fold every iteration.

*diagram* [--against _version_|docs] [_file_]
	Draw the loop. With a recording, add counts and times, and check the order
	against its own version, another one, or libuv's published diagram.

*report* [--json] [--all] [--fail-on _severity_] [--stall _time_] _file_
	Say where the time went, and why the loop hangs, spins, stalls or will not
	close. A _severity_ is note, warning or error.

*diff* [--all] _first_ _second_
	Show where two runs part ways, ignoring times, addresses and pids.

*export* -o _out_.html|_out_.json [--force] [--no-source] [_filters_] _file_
	Write a page that steps through the recording, or Trace Event JSON.
	*--no-source* leaves out the program's source and output. Filters are for JSON.
	Without *--force*, it replaces only an earlier export or an empty file.

# RECORDING OPTIONS

*-o*, *--output* _file_
	The recording. It holds the program's output, arguments and source.

*--force*
	Let *-o* overwrite a file that is neither a recording nor empty. The program's
	own standard streams are always refused.

*--libuv* _path_
	Load this shared libuv: the file, its directory or its prefix.

*--stall* _time_
	A callback this long is a stall, and has its stack taken. The default is 50ms.

# FILTERS

*--phase* _name_[,_name_]
	timers, pending, idle, prepare, poll, check or closing.

*--object* _name_
	One object, such as timer#2, or one type, such as timer.

*--iterations* _n_[-_m_]
	These iterations.

*--min-duration* _time_
	What took this long.

*--process* _pid_
	This process.

# ENVIRONMENT

*CC*, *CFLAGS*, *CXX*, *CXXFLAGS*, *LDFLAGS*, *LDLIBS*
	For compiling a C or C++ target.

*NO_COLOR*
	Turns colour off.

*TMPDIR*
	For compiled targets and scratch files.

# EXIT STATUS

*run* and *record* give the program's status, or 128 + N for signal N; 127 if
there is no such target, and 126 if it cannot be run. The others give 0, or 1
for a departure, a difference or a finding that --fail-on names. Any other error
gives 2.

# EXAMPLES

```
uvtrace run phases
uvtrace record -o app.uvt -- node app.js
uvtrace report app.uvt
```

# SEE ALSO

*uvtrace*(3)
