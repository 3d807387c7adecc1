// Hangs in the way that its argument names.
#include <condition_variable>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <future>
#include <mutex>
#include <string>
#include <sys/wait.h>
#include <thread>
#include <unistd.h>
#include <vector>

static std::mutex table;

struct Logger {
    std::mutex lock;
    std::condition_variable more;
    std::thread writer{[this] {
        std::unique_lock<std::mutex> held(lock);
        more.wait(held, [] { return false; });
    }};
    ~Logger() {
        writer.join();
        puts("closed");
    }
};

static void leave() {
    static Logger logger;
    exit(0);
}

template <class Row> struct Store {
    __attribute__((noinline)) void insert(const Row &row) {
        std::lock_guard<std::mutex> again(table);
        puts(row.c_str());
    }
};

// These leave their frames on the stack, where the next function's buffer lies.
__attribute__((noinline)) int finished_step(int depth) {
    volatile char scratch[40] = {1};
    return depth ? finished_step(depth - 1) + scratch[0] : 0;
}

__attribute__((noinline)) void read_input() {
    char buffer[4096];
    int ends[2];
    if (!pipe(ends) && read(ends[0], buffer, sizeof buffer) > 0) puts(buffer);
}

__attribute__((noinline)) void collect() {
    std::promise<int> never;
    printf("%d\n", never.get_future().get());
}

static void *nap(void *) { return (void *)(long)pause(); }

int main(int, char **word) {
    std::string way = word[1];
    if (way == "destructor") leave();
    if (way == "future") collect();
    if (way == "stale") {
        finished_step(30);
        read_input();
    }
    if (way == "crowd") {
        pthread_attr_t small;
        pthread_t thread;
        pthread_attr_init(&small);
        pthread_attr_setstacksize(&small, 65536);
        for (int n = 0; n < atoi(word[2]); n++) pthread_create(&thread, &small, nap, nullptr);
        read_input();
    }
    if (way == "fork") {
        std::thread([] {
            table.lock();
            pause();
        }).detach();
        usleep(100000);
        if (fork()) return wait(nullptr);
    } else {
        table.lock();
    }
    Store<std::string>().insert(way);
    return puts("done");
}
