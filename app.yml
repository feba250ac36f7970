name: Testwright
