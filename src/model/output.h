/* How a line of output ends, if not in a plain newline: further flags of EVENT_OUTPUT. */
#pragma once

enum { OUTPUT_UNFINISHED = 8, OUTPUT_ENDS_IN_CRLF = 16 };
