/* What tells Node's processes and packages from others. */
#pragma once

enum { PROCESS_NODE = 1 }; /* its bit in the flags of a PROCESS record; recordings hold it */

#define NODE_PACKAGES "/node_modules/"
