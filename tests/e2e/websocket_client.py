"""As much of a WebSocket client (RFC 6455) as it takes to exchange text with a local browser."""
import socket
import struct

FINAL, TEXT, CLOSE, MASKED = 0x80, 1, 8, 0x80
MASK = 0x55


class WebSocket:
    def __init__(self, port, path):
        self.socket = socket.create_connection(("127.0.0.1", port), timeout=120)
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.reader = self.socket.makefile("rb")
        self.socket.sendall(
            f"GET {path} HTTP/1.1\r\nHost: 127.0.0.1:{port}\r\nUpgrade: websocket\r\n"
            f"Connection: Upgrade\r\nSec-WebSocket-Key: {'A' * 22}==\r\n"
            "Sec-WebSocket-Version: 13\r\n\r\n".encode())
        status = self.reader.readline()
        assert b" 101 " in status, status
        while self.reader.readline().strip():
            pass

    def close(self):
        self.reader.close()
        self.socket.close()

    def send(self, text):
        """A client must mask what it sends, and Firefox refuses a mask of zeros."""
        data = bytes(byte ^ MASK for byte in text.encode())
        if len(data) < 126:
            length = bytes([MASKED | len(data)])
        elif len(data) < 1 << 16:
            length = struct.pack(">BH", MASKED | 126, len(data))
        else:
            length = struct.pack(">BQ", MASKED | 127, len(data))
        self.socket.sendall(bytes([FINAL | TEXT]) + length + bytes([MASK] * 4) + data)

    def receive(self):
        message = b""
        while True:
            head = self.reader.read(2)
            assert len(head) == 2 and head[0] & 0xf != CLOSE, "the other end has closed"
            length = head[1]
            if length >= 126:
                length = int.from_bytes(self.reader.read(2 if length == 126 else 8), "big")
            message += self.reader.read(length)
            if head[0] & FINAL:
                return message.decode()
