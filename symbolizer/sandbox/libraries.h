/* The child is the daemon's program, so the loader has prepared libraries that it never calls. */
#pragma once

/* Gives their pages back. Afterwards nothing may use the network's libraries, not even exit(). */
void libraries_release(void);
