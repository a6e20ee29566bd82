from metadata_assets.cli import main

main()
