/* The descriptors that the server opens for vitrine-host before it starts the program. */
#pragma once

#define SESSION_FOLDER_FD 3 /* the session's folder */
#define SESSION_SOCKET_FD 4 /* a listening Unix socket; messages.h says what it carries */
