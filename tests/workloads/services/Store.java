package store;

import com.sun.net.httpserver.HttpExchange;
import com.sun.net.httpserver.HttpServer;
import java.io.IOException;
import java.net.HttpURLConnection;
import java.net.InetSocketAddress;
import java.net.URI;
import java.util.concurrent.Executors;

/** An HTTP service with a pool of threads. Arguments: its port, and the address of the prices. */
public class Store {
    static final Object STOCK = new Object(), LEDGER = new Object();
    static String prices;

    static void fetchPrice() throws IOException {
        HttpURLConnection connection = (HttpURLConnection) URI.create(prices).toURL().openConnection();
        connection.setReadTimeout(60_000);
        connection.getInputStream().close();
    }

    static void work(long milliseconds) {
        for (long end = System.nanoTime() + milliseconds * 1_000_000; System.nanoTime() < end;) {
        }
    }

    static void reserveStock() {
        synchronized (STOCK) {
            work(30);
        }
    }

    static void writeLedger() {
        synchronized (LEDGER) {
            work(30);
        }
    }

    static void handle(HttpExchange exchange) throws IOException {
        String path = exchange.getRequestURI().getPath();
        if (path.equals("/price")) {
            fetchPrice();
        } else if (path.equals("/reserve")) {
            reserveStock();
        } else if (path.equals("/ledger")) {
            writeLedger();
        }
        exchange.sendResponseHeaders(200, -1);
        exchange.close();
    }

    public static void main(String[] arguments) throws IOException {
        prices = arguments[1];
        HttpServer server = HttpServer.create(
            new InetSocketAddress("127.0.0.1", Integer.parseInt(arguments[0])), 64);
        server.createContext("/", Store::handle);
        server.setExecutor(Executors.newFixedThreadPool(32));
        server.start();
    }
}
