/* Files by which the server and a host exchange a profile, at the top of the session's folder. All
 * but the last are vaults. The "begin" note's "profile" has {context, version}, "jarKey" if there
 * is a jar, and "writeKey" if the session holds the lease. The plan's "profile" has "siteKey". */
#pragma once

#define HANDOVER_STORED_JAR "stored-jar" /* links to the version that the session starts from */
#define HANDOVER_STORED_SITE "stored-site"
#define HANDOVER_NEW_JAR \
    "new-jar" /* the host replaces these whole; the server makes them a version */
#define HANDOVER_NEW_SITE "new-site"
/* Empty. A host that holds the lease makes it at the start, and removes it after its last save. */
#define HANDOVER_UNSAVED "unsaved"
