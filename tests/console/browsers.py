"""Browsers that can reach only this machine, and a TLS proxy to put before the API."""

import contextlib
import socket
import subprocess

from selenium import webdriver

from stream_app.local.children import Child
from stream_app.local.install import install_package
from stream_app.local.servers import LOOPBACK, free_port
from tests.deployment import eventually

PREFIX = "/tools/reputed/"


def chromium(program, downloads):
    options = webdriver.ChromeOptions()
    options.binary_location = program("chromium")
    for flag in ("headless=new", "no-sandbox", "disable-background-networking", "hide-scrollbars"):
        options.add_argument(f"--{flag}")
    options.add_argument(f"--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE {LOOPBACK}")
    preferences = {
        "download.default_directory": str(downloads),
        "profile.default_content_setting_values.automatic_downloads": 1,
    }
    options.add_experimental_option("prefs", preferences)
    return webdriver.Chrome(_usual(options), webdriver.ChromeService(program("chromedriver")))


def firefox(program, downloads):
    options = webdriver.FirefoxOptions()
    options.binary_location = program("firefox-esr")
    options.add_argument("-headless")
    preferences = {
        "network.dns.disabled": True,
        "network.proxy.type": 0,
        "browser.download.folderList": 2,
        "browser.download.dir": str(downloads),
        "browser.download.alwaysOpenPanel": False,
    }
    for name, value in preferences.items():
        options.set_preference(name, value)
    driver = install_package("geckodriver >=0.37") / "geckodriver"
    return webdriver.Firefox(_usual(options), webdriver.FirefoxService(str(driver)))


def _usual(options):
    options.enable_bidi = True
    options.accept_insecure_certs = True
    return options


@contextlib.contextmanager
def tls_proxy(program, api, folder):
    """Yield the address at which nginx serves the API."""
    port = free_port()
    certificate = ["-x509", "-newkey", "rsa:2048", "-nodes", "-subj", f"/CN={LOOPBACK}"]
    files = ["-keyout", folder / "key.pem", "-out", folder / "certificate.pem"]
    subprocess.run(["openssl", "req", *certificate, *files], check=True, capture_output=True)
    (folder / "nginx.conf").write_text(f"""
        daemon off; master_process off; pid nginx.pid; error_log stderr; events {{}}
        http {{
            access_log off; client_body_temp_path body; proxy_temp_path proxy;
            server {{
                listen {LOOPBACK}:{port} ssl;
                ssl_certificate certificate.pem; ssl_certificate_key key.pem;
                location {PREFIX} {{ proxy_pass {api}/; }}
            }}
        }}""")
    command = [program("nginx"), "-p", folder, "-c", folder / "nginx.conf"]
    proxy = Child("nginx", command, folder / "nginx.log", "")
    proxy.start()
    try:
        eventually(lambda: socket.socket().connect_ex((LOOPBACK, port)), 0)
        yield f"https://{LOOPBACK}:{port}{PREFIX}"
    finally:
        proxy.stop()
