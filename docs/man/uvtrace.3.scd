uvtrace(3)

# NAME

uvtrace - hooks for each phase of a libuv loop

# SYNOPSIS

```
#include <uvtrace.h>

typedef void (*uvtrace_cb)(const uvtrace_event *event, void *data);

int uvtrace_subscribe(uv_loop_t *loop, uvtrace_cb cb, void *data);
int uvtrace_unsubscribe(uv_loop_t *loop, uvtrace_cb cb, void *data);
int uvtrace_print(uv_loop_t *loop, FILE *out);
uvtrace_phase uvtrace_current_phase(const uv_loop_t *loop);
const char *uvtrace_phase_name(uvtrace_phase phase);
void uvtrace_name(const void *handle_or_req, const char *name);
void uvtrace_mark(const char *text);
const char *uvtrace_version(void);
```

Link with *pkg-config --libs uvtrace*, and keep calling libuv by its own names.

# DESCRIPTION

*uvtrace_subscribe*() calls _cb_ for each event of an initialised loop, until
*uvtrace_unsubscribe*() or until the loop is closed. Hooks run on the thread
where the event happened, one at a time for each loop. A hook may call libuv and
uvtrace; those calls are not reported to hooks.

*uvtrace_print*() prints the loop's text trace to _out_ from now on. NULL stops
it. _out_ must stay open until then, or until the loop is closed.

*uvtrace_current_phase*() gives the phase in which the calling thread is running
_loop_, or UVTRACE_PHASE_NONE. *uvtrace_phase_name*() gives a phase's name.

*uvtrace_name*() shows a handle, request or loop under _name_, which is copied.
The name ends with its object. *uvtrace_mark*() puts a line of your own in the trace.

# EVENTS

Each event has its loop, iteration, phase and time. Its strings last until the
hook returns, and are NULL where they do not apply.

UVTRACE_EVENT_RUN, UVTRACE_EVENT_RUN_END
	uv_run was entered, or returned: result, and why in text.

UVTRACE_EVENT_PHASE
	The loop reached a phase. If nothing ran in it, inferred is set.

UVTRACE_EVENT_CALLBACK, UVTRACE_EVENT_CALLBACK_END
	A callback is about to run, or has returned: function, file, line, kind,
	object, object_name, its status in result, and at the end duration_ns.

UVTRACE_EVENT_CALL
	A libuv call returned: function, file, line, object and result. A call on a
	timer, idle, prepare or check handle is not timed, and nor is uv_update_time.

UVTRACE_EVENT_POLL
	Poll has waited: timeout_ms, why in text, duration_ns, and the number of
	events in result.

UVTRACE_EVENT_WORK
	A request is back from the pool or io_uring, as text says: queued_ns and
	duration_ns.

UVTRACE_EVENT_MARK
	From *uvtrace_mark*(): text.

UVTRACE_EVENT_LOST
	Hooks have missed some calls, callbacks or waits: how many in result, and
	why in text.

# RETURN VALUE

0, or a negative code: UV_EINVAL for a NULL argument, UV_EEXIST if that pair of
_cb_ and _data_ is subscribed already, UV_ENOENT if it is not, UV_ENOMEM if there
is no memory, and UV_ENOSYS if the link order lets calls bypass uvtrace.

# SEE ALSO

*uvtrace*(1)
