/* Node's bit in the flags of a PROCESS record. Recordings hold it. */
#pragma once

enum { PROCESS_NODE = 1 };
