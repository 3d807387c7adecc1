/* Hangs in the way that its first argument names. The second is a port or a path. */
#include <arpa/inet.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/select.h>
#include <unistd.h>

static pthread_mutex_t locks[2] = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_MUTEX_INITIALIZER};
static pthread_barrier_t both;

static void *take_both(void *first) {
    pthread_mutex_lock(&locks[first != NULL]);
    pthread_barrier_wait(&both);
    pthread_mutex_lock(&locks[first == NULL]);
    return NULL;
}

static void *read_fifo(void *path) {
    char byte;
    return (void *)read(open(path, O_RDWR), &byte, 1);
}

int main(int count, char **word) {
    pthread_t one, other;
    if (!strcmp(word[1], "mutexes")) {
        pthread_barrier_init(&both, NULL, 2);
        pthread_create(&one, NULL, take_both, NULL);
        pthread_create(&other, NULL, take_both, &count);
        pthread_join(one, NULL);
    } else if (!strcmp(word[1], "headless")) {
        pthread_create(&one, NULL, read_fifo, word[2]);
        pthread_exit(NULL);
    } else if (!strcmp(word[1], "select")) {
        struct sockaddr_in peer = {AF_INET, htons(atoi(word[2])), {htonl(INADDR_LOOPBACK)}};
        int link = socket(AF_INET, SOCK_STREAM, 0);
        fd_set wanted;
        connect(link, (struct sockaddr *)&peer, sizeof peer);
        FD_ZERO(&wanted);
        FD_SET(link, &wanted);
        select(link + 1, &wanted, NULL, NULL, NULL);
    }
    return pause();
}
