/* Key exchange, a stream cipher and a hash from libsodium. */
#include <sodium.h>

static unsigned char text[1 << 16], key[32] = {9}, nonce[24], out[64];

int main()
{
    int failed = sodium_init();
    for (int round = 0; round < 1000; round++) {
        failed |= crypto_scalarmult(out, key, key);
        failed |= crypto_stream_xor(text, text, sizeof text, nonce, key);
        failed |= crypto_generichash(out, sizeof out, text, sizeof text, key, sizeof key);
    }
    return failed;
}
