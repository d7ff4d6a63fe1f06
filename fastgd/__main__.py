from fastgd.cli import main

main()
