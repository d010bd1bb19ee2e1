"""`phoenix serve` without its gRPC port, which it would open on every interface whatever PHOENIX_HOST says."""

from unittest.mock import patch

from phoenix.server.main import main

with patch("phoenix.server.app.GrpcServer"):
    main()
