from dokoro.app.main import main

raise SystemExit(main())
