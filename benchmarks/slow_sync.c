/* Preloaded into the bot, this makes each sync take $SYNC_MS longer, and logs when it began. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

static int slowly(const char *name, int descriptor) {
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    FILE *log = fopen(getenv("SYNC_LOG"), "a");
    if (log) {
        fprintf(log, "%ld.%09ld\n", (long)now.tv_sec, now.tv_nsec);
        fclose(log);
    }
    usleep(1000 * atoi(getenv("SYNC_MS")));
    return ((int (*)(int))dlsym(RTLD_NEXT, name))(descriptor);
}

int fsync(int descriptor) { return slowly("fsync", descriptor); }
int fdatasync(int descriptor) { return slowly("fdatasync", descriptor); }
int syncfs(int descriptor) { return slowly("syncfs", descriptor); }
