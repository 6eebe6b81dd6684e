/* Threads of State Threads, which edits a jmp_buf to start each. */
#include <st.h>

static volatile unsigned total;

static void *count(void *)
{
    for (int round = 0; round < 5000; round++) {
        for (unsigned i = 0; i < 10000; i++)
            total += i;
        st_usleep(0);
    }
    return nullptr;
}

int main()
{
    st_init();
    st_thread_t threads[] = {st_thread_create(count, nullptr, 1, 0),
                             st_thread_create(count, nullptr, 1, 0)};
    for (st_thread_t thread : threads)
        st_thread_join(thread, nullptr);
}
