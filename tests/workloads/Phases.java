import java.io.InputStream;
import java.nio.charset.StandardCharsets;
import java.util.function.IntUnaryOperator;

/**
 * The twin of phases.js, until it is killed: each phase loads a class of its own, runs it for so many
 * milliseconds, and has it unloaded. During phase N the thread is called pN, and only pN_0 runs.
 */
public class Phases {
    public static class Work implements IntUnaryOperator {
        static int p000_0(int x) {
            for (int i = 0; i < 2000; i++)
                x = x * 31 + i ^ x >>> 7;
            return x;
        }

        public int applyAsInt(int x) { return p000_0(x); }
    }

    static class Loader extends ClassLoader {
        Class<?> define(String bytes) {
            return defineClass(null, bytes.getBytes(StandardCharsets.ISO_8859_1), 0, bytes.length());
        }
    }

    static void run(String bytes, long millis) throws Exception {
        var work = (IntUnaryOperator) new Loader().define(bytes).getConstructor().newInstance();
        for (long end = System.currentTimeMillis() + millis; System.currentTimeMillis() < end;)
            work.applyAsInt(1);
    }

    public static void main(String[] arguments) throws Exception {
        InputStream file = Phases.class.getResourceAsStream("Phases$Work.class");
        String bytes = new String(file.readAllBytes(), StandardCharsets.ISO_8859_1);
        System.out.println("warm");
        for (int phase = 100;; phase++) {
            String name = "p" + phase, own = bytes.replace("p000", name);
            Thread thread = new Thread(() -> {
                try {
                    run(own, Long.parseLong(arguments[0]));
                } catch (Exception error) {
                    throw new IllegalStateException(error);
                }
            }, name);
            thread.start();
            thread.join();
            System.gc();
        }
    }
}
