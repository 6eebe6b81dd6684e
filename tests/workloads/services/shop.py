"""A WSGI service for gunicorn. PRICES, DATABASE and JOURNAL in the environment are what it uses."""
import json
import os
from urllib.request import urlopen

import psycopg2


def fetch_price():
    with urlopen(os.environ["PRICES"], timeout=60) as answer:
        return answer.read()


def count_stock():
    connection = psycopg2.connect(os.environ["DATABASE"])
    try:
        cursor = connection.cursor()
        cursor.execute("select count(*) from pgbench_branches")
        return json.dumps(cursor.fetchone()).encode()
    finally:
        connection.close()


def save_order():
    """The disk is slow because it is given much to write."""
    with open(os.environ["JOURNAL"], "wb", buffering=0) as journal:
        journal.write(bytes(16 << 20))
        os.fsync(journal.fileno())
    return b"saved"


def add_up_cart():
    return b"%d" % sum([item * item % 7 for item in range(200_000)])


ROUTES = {"/price": fetch_price, "/stock": count_stock, "/order": save_order, "/cart": add_up_cart}


def application(environ, start_response):
    body = ROUTES.get(environ["PATH_INFO"], bytes)()
    start_response("200 OK", [("Content-Length", str(len(body)))])
    return [body]
